"""A file is written whole or not at all."""

import pytest

from polars_fair import InputError
from polars_fair.storage.output import replacing


@pytest.mark.parametrize("failure", [KeyboardInterrupt, OSError])
def test_a_failure_leaves_the_old_file_and_nothing_else(tmp_path, failure):
    def write_half():
        with replacing(tmp_path / "out.csv") as partial:
            partial.write_text("ha")
            raise failure

    (tmp_path / "out.csv").write_text("old")
    with pytest.raises(failure):
        write_half()
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"out.csv": "old"}


def test_a_private_file_stays_private_and_a_link_stays_a_link(tmp_path):
    (tmp_path / "real").touch(mode=0o600)
    (tmp_path / "link").symlink_to("real")
    with replacing(tmp_path / "link") as partial:
        partial.write_text("new")
    assert (tmp_path / "link").is_symlink()
    assert (tmp_path / "real").read_text() == "new"
    assert (tmp_path / "real").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(("name", "message"), [("no/out.csv", "does not exist"), (".", "folder")])
def test_a_path_that_cannot_be_a_file_is_refused(tmp_path, name, message):
    with pytest.raises(InputError, match=message), replacing(tmp_path / name):
        pass
