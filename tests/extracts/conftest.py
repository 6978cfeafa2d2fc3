"""Save some content as a file, and scan it."""

import pytest

from polars_fair import scan
from tests.extracts.forms import save


@pytest.fixture
def read(tmp_path):
    return lambda content, **options: scan(save(tmp_path, "x", content), **options).collect()
