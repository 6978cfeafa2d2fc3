"""Run a Spark query, and let no cell out in an error."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import polars as pl
from pyspark.errors import PySparkException
from pyspark.logger import PySparkLogger
from pyspark.sql import DataFrame

from polars_fair.errors import InputError

# The class of SQLSTATE codes for a value that an expression cannot take.
_DATA_EXCEPTION = "22"
_JAVA_LOGGERS = ("org.apache.spark",)


def fetch(totals: DataFrame) -> pl.DataFrame:
    """A small result, on the driver."""
    try:
        with _unlogged(totals):
            table = totals.toArrow()
    except Exception as error:
        failure = _without_cells(error)
        if failure is None:
            raise
    else:
        return pl.DataFrame(table)
    # Raised here, it does not carry the original as its context.
    raise failure


@contextmanager
def _unlogged(frame: DataFrame) -> Iterator[None]:
    """Keep a failing value off the driver's stderr, where Python and Java would each print it."""
    with ExitStack() as undo:
        for name in ("DataFrameQueryContextLogger", "SQLQueryContextLogger"):
            logger = PySparkLogger.getLogger(name)
            undo.callback(setattr, logger, "disabled", logger.disabled)
            logger.disabled = True
        # Spark Connect has no Java on this side.
        if java := vars(frame.sparkSession).get("_jvm"):
            log4j = java.org.apache.logging.log4j
            for name in _JAVA_LOGGERS:
                level = log4j.LogManager.getLogger(name).getLevel()
                undo.callback(log4j.core.config.Configurator.setLevel, name, level)
                log4j.core.config.Configurator.setLevel(name, log4j.Level.OFF)
        yield


def _without_cells(error: Exception) -> Exception | None:
    """Spark's error by name only. Reading or computing the caller's columns can fail on a cell."""
    if isinstance(error, PySparkException):
        names, state = [error.getCondition() or type(error).__name__], error.getSqlState()
    elif hasattr(error, "java_exception"):
        names, state = list(dict.fromkeys(_causes(error.java_exception))), None
    else:
        return None
    kind = InputError if (state or "").startswith(_DATA_EXCEPTION) else RuntimeError
    return kind(
        f"Spark failed with {', from '.join(names)}. Its message is left out, because it can "
        "quote patient data. To see it, run "
        'frame.write.format("noop").mode("overwrite").save().'
    )


def _causes(thrown: Any) -> Iterator[str]:
    """The name of a Java exception, and of each that led to it."""
    while thrown is not None:
        condition = thrown.getCondition() if "getCondition" in dir(thrown) else None
        yield condition or thrown.getClass().getSimpleName()
        thrown = thrown.getCause()
