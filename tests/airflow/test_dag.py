"""The DAG of docs/monitoring.md, run by Airflow. `AIRFLOW` names its command."""

import os
import sqlite3
import subprocess
import sysconfig
from contextlib import closing

import polars_fair
from tests.cli.test_monthly_job import block, set_up


def test_the_watching_task_fails_in_the_month_in_which_the_gap_opens(call, tmp_path):
    months = set_up()
    earlier = (f"extracts/{month}.csv" for month in months[:13])
    assert call("counts", *earlier, "--config", "audit.toml", "-o", "store")[0] == 0
    (dags := tmp_path / "airflow" / "dags").mkdir(parents=True)
    (dags / "fairness.py").write_text(block("python", 1), encoding="utf-8")
    env = os.environ | {
        "AIRFLOW_HOME": str(dags.parent),
        "AIRFLOW__CORE__LOAD_EXAMPLES": "false",
        "AUDIT_FOLDER": str(tmp_path),
        "PATH": os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]]),
    }

    def airflow(*words):
        command = [os.environ["AIRFLOW"], *words]
        return subprocess.run(command, env=env, capture_output=True, text=True, timeout=300)

    assert airflow("db", "migrate").returncode == 0
    runs = [airflow("dags", "test", "fairness", f"2025-{m}-01") for m in ("02", "02", "03")]
    assert [run.returncode for run in runs] == [0, 0, 1], runs[0].stdout + runs[0].stderr
    assert "ALARM in month 2025-03-01" in runs[2].stdout + runs[2].stderr
    with closing(sqlite3.connect(dags.parent / "airflow.db")) as database:
        failed = database.execute("select task_id from task_instance where state = 'failed'")
        assert failed.fetchall() == [("watch",)]
    assert polars_fair.read_counts("store").filter(attribute="race")["n"].sum() == 15 * 12_000
