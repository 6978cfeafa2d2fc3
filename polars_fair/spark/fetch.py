"""Run a Spark query, without letting a patient's value appear in an error or a log."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from threading import Lock
from typing import Any

import polars as pl
from pyspark.errors import PySparkException
from pyspark.logger import PySparkLogger
from pyspark.sql import DataFrame

from polars_fair.errors import InputError

# The class of SQLSTATE codes for a value that an expression cannot take.
_DATA_EXCEPTION = "22"
_JAVA_LOGGERS = ("org.apache.spark.executor.Executor", "org.apache.spark.scheduler.TaskSetManager")


def fetch(totals: DataFrame) -> pl.DataFrame:
    """Run a query with a small result, and bring that to the driver."""
    try:
        with _SILENCER.during(totals):
            table = totals.toArrow()
    except Exception as error:
        failure = _without_cells(error)
        if failure is None:
            raise
    else:
        return pl.DataFrame(table)
    # Raised outside the `except` block, so that Spark's error is not attached as its context.
    raise failure


class _LogSilencer:
    """Keep a failing value off the driver's stderr, where Python and Java would each print it.

    Loggers are shared, so they come back on when the last of several threads has finished.
    """

    lock, running, undo = Lock(), 0, ExitStack()

    @contextmanager
    def during(self, frame: DataFrame) -> Iterator[None]:
        with self.lock:
            if not self.running:
                self._switch_off(frame)
            self.running += 1
        try:
            yield
        finally:
            with self.lock:
                self.running -= 1
                if not self.running:
                    self.undo.close()

    def _switch_off(self, frame: DataFrame) -> None:
        for name in ("DataFrameQueryContextLogger", "SQLQueryContextLogger"):
            logger = PySparkLogger.getLogger(name)
            self.undo.callback(setattr, logger, "disabled", logger.disabled)
            logger.disabled = True
        # Spark Connect has no Java on this side, and a managed cluster may forbid these calls.
        with suppress(Exception):
            log4j = vars(frame.sparkSession)["_jvm"].org.apache.logging.log4j
            for name in _JAVA_LOGGERS:
                config = log4j.LogManager.getLogger(name).get()
                level = config.getLevel() if config.getName() == name else None
                log4j.core.config.Configurator.setLevel(name, log4j.Level.OFF)
                self.undo.callback(_restore, log4j, name, level)


_SILENCER = _LogSilencer()


def _restore(log4j: Any, name: str, level: Any) -> None:
    """Put a Java logger's level back. If it had none, it must follow `setLogLevel` again."""
    context = log4j.LogManager.getContext(False)
    if level is None:
        context.getConfiguration().removeLogger(name)
        context.updateLoggers()
    else:
        log4j.core.config.Configurator.setLevel(name, level)


def _without_cells(error: Exception) -> Exception | None:
    """An error that gives only the name of Spark's, or None if the error is not from Spark.

    Spark's message can quote a value on which reading or computing the caller's columns failed.
    """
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
