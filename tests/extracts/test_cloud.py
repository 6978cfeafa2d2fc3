"""Reading from s3://, against a mock on loopback. Each folder is also read locally, to compare."""

import os
from pathlib import Path

import boto3
import polars as pl
import pytest
from moto.server import ThreadedMotoServer
from polars.testing import assert_frame_equal

import polars_fair
from tests.test_docs import EXAMPLE, ROOT

ROWS = pl.DataFrame({"y": [1, 0, 1, 0], "p": [1, 1, 0, 0], "g": [*"aabb"]})
COUNTED = ("--y-true", "y", "--y-pred", "p", "--sensitive", "g", "--by", "site")


@pytest.fixture(scope="module")
def endpoint():
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    yield f"http://127.0.0.1:{server.get_host_and_port()[1]}"
    server.stop()


@pytest.fixture
def upload(endpoint, tmp_path, monkeypatch):
    """Copy the working folder to s3://hospital. No client can look for another host or for keys."""
    for name in [*os.environ]:
        if name.startswith("AWS_") or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    settings = {
        "ENDPOINT_URL": endpoint,
        "METADATA_ENDPOINT": endpoint,
        "EC2_METADATA_DISABLED": "true",
    }
    settings |= {
        "ACCESS_KEY_ID": "dummy",
        "SECRET_ACCESS_KEY": "dummy",
        "REGION": "us-east-1",
        "ALLOW_HTTP": "true",
    }
    for name, value in settings.items():
        monkeypatch.setenv(f"AWS_{name}", value)
    monkeypatch.chdir(tmp_path)
    bucket = boto3.Session().resource("s3", "us-east-1", endpoint_url=endpoint).Bucket("hospital")
    bucket.create()
    bucket.objects.delete()

    def copy():
        for path in Path().rglob("*"):
            key, body = (str(path), path.read_bytes()) if path.is_file() else (f"{path}/", b"")
            bucket.put_object(Key=key, Body=body)

    return copy


def write(*names):
    for name in map(Path, names):
        name.parent.mkdir(parents=True, exist_ok=True)
        ROWS.write_parquet(name)


@pytest.mark.parametrize(
    "source",
    [
        "visits",
        "visits/",
        "visits/site=007",
        "visits/*/a.parquet",
        "visits/**/*.parquet",
        "visits/site=B/a.parquet",
    ],
)
def test_a_folder_or_a_glob_gives_the_rows_that_it_gives_locally(upload, source):
    write("visits/site=007/a.parquet", "visits/site=B/a.parquet", "visits/site=B/b c.parquet")
    write("visits/_temporary/a.parquet", "visits/site=B/.a.parquet", "visits2/a.parquet")
    Path("visits/_SUCCESS").touch()
    upload()
    expected = polars_fair.scan(source).collect()
    assert_frame_equal(polars_fair.scan(f"s3://hospital/{source}").collect(), expected)


@pytest.mark.parametrize(
    ("extra", "words"),
    [("b.parquet.tmp", "copied to its end"), ("b.parquet", "is empty"), (".hoodie/x", "Hudi")],
)
def test_a_folder_is_refused_as_it_is_locally(upload, extra, words):
    write("visits/a.parquet")
    Path("visits", extra).parent.mkdir(exist_ok=True)
    Path("visits", extra).touch()
    upload()
    for source in ("visits", "s3://hospital/visits"):
        with pytest.raises(polars_fair.InputError, match=rf"(?=.*{source}).*{words}"):
            polars_fair.scan(source)


def test_a_delta_table_gives_its_live_rows_and_its_files_are_refused(upload):
    ROWS.write_delta("lake/table")
    ROWS.head(1).write_delta("lake/table", mode="overwrite")
    upload()
    assert polars_fair.scan("s3://hospital/lake/table").collect().height == 1
    with pytest.raises(polars_fair.InputError, match="inside the Delta table"):
        polars_fair.scan("s3://hospital/lake/table/**/*.parquet")


def test_the_command_counts_from_a_bucket_and_reads_a_store_there(
    upload, call, endpoint, monkeypatch
):
    write("visits/site=A/a.parquet", "visits/site=B/a.parquet")
    upload()
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "")
    options = (
        "--storage-options",
        "aws_secret_access_key=s3cret",
        "aws_access_key_id=dummy",
        f"aws_endpoint_url={endpoint}",
    )
    assert call("counts", "s3://hospital/visits", *COUNTED, *options) == call(
        "counts", "visits", *COUNTED
    )
    assert (
        call(
            "counts",
            "s3://hospital/visits",
            *COUNTED,
            *options,
            "--partition-by",
            "site",
            "-o",
            "store",
        )[0]
        == 0
    )
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "dummy")
    upload()
    assert_frame_equal(
        polars_fair.read_counts("s3://hospital/store"), polars_fair.read_counts("store")
    )
    assert call("report", "--counts", "s3://hospital/store", *options, "-o", "a.html")[0] == 0
    assert "s3cret" not in Path("a.html").read_text()


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("s3://hospital/nothing", "no file 's3://hospital/nothing'"),
        ("s3://other/visits", "Cannot read 's3://other'"),
        ("s3://hospital/a.csv", "only Parquet and Delta"),
        (["s3://hospital/a.parquet"] * 2, "given twice"),
    ],
)
def test_a_fault_is_named(upload, source, words):
    write("a.parquet", "a.csv")
    upload()
    with pytest.raises(polars_fair.InputError, match=words):
        polars_fair.scan(source)


def test_the_manual_s_example_runs(upload):
    write("visits/a.parquet")
    upload()
    page = (ROOT / "docs" / "databases.md").read_text(encoding="utf-8")
    (code,) = (code for test, code, _ in EXAMPLE.findall(page) if test.endswith("test_cloud.py"))
    exec(code, names := {})
    assert_frame_equal(names["rows"].collect(), ROWS)
