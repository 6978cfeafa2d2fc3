"""The monthly job of docs/monitoring.md, with the page's own code, file and commands."""

import re
import shlex
from pathlib import Path

import polars_fair

PAGE = (Path(__file__).parents[2] / "docs" / "monitoring.md").read_text(encoding="utf-8")


def block(language, index=0):
    return re.findall(rf"^```{language}\n(.*?)^```", PAGE, re.S | re.M)[index]


def set_up():
    """Write the extracts and the configuration file in the current folder, and give the months."""
    exec(block("python"), {})
    Path("audit.toml").write_text(block("toml"), encoding="utf-8")
    return sorted(path.stem for path in Path("extracts").iterdir())


def test_it_is_quiet_until_the_gap_opens_and_then_names_it(call):
    months, codes = set_up(), []
    count, report, watch = (shlex.split(line)[1:] for line in block("sh").splitlines())
    for month in months:
        for _ in range(2 if month == "2024-09" else 1):
            assert call(*(word.replace("2025-03", month) for word in count))[0] == 0
        if month == months[0]:
            assert call(*report)[0] == 0
        code, _, said = call(*watch)
        codes.append(code)
        if month == "2025-03":
            assert said == block("text")
        assert ("(tpr)" in said) == (month > "2025-03")
    assert codes == [0] * 14 + [1] * 10
    assert re.search(r"Black vs White.*\(tpr\).*since 2025-03-01", said)
    assert polars_fair.read_counts("store").filter(attribute="race")["n"].sum() == 24 * 12_000
    assert call("check", "--config", "audit.toml", "--by")[0] == 0
    assert call("check", "--config", "audit.toml")[0] == 1
    assert call(*report)[::2] == (0, "Wrote audit.html\n")
    assert "As of 2025-12-01, 2 of 12 differences" in Path("audit.html").read_text(encoding="utf-8")
