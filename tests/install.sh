#!/usr/bin/env bash
# Install the committed project as a user would, with no extras, and audit from another folder.
set -euo pipefail
root=$(git rev-parse --show-toplevel)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

"${PYTHON:-python3}" -m venv "$work/env"
cd "$work"
env/bin/pip wheel --quiet --no-deps --wheel-dir dist "$root"

for source in dist/*.whl "git+file://$root"; do
  env/bin/pip install --quiet "$source"
  env/bin/python - <<'PYTHON'
from importlib.resources import files

import polars_fair

assert "site-packages" in polars_fair.__file__
assert (files(polars_fair) / "py.typed").is_file()
patients = polars_fair.datasets.glaucoma()
result = patients.fair.audit(y_true="surgery", y_score="risk_b", threshold=0.2, sensitive="race")
assert result.height == 10 and result["equalized_odds"].max() > 0.2
patients.write_csv("patients.csv")
PYTHON
  env/bin/polars-fair audit patients.csv --y-true surgery --y-score risk_b --threshold 0.2 \
    --sensitive race --format csv | grep -c race | grep -qx 10
  env/bin/pip uninstall --quiet --yes polars-fair
  echo "An audit ran from ${source##*/}"
done
