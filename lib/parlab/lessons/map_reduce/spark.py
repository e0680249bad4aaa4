"""A small, quiet Spark session on this machine, for lesson 13."""

import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from typing import IO, TYPE_CHECKING

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

_OPTIONS = {
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    "spark.driver.memory": "512m",  # about the least that Spark accepts
    "spark.driver.extraJavaOptions": "-XX:+UseSerialGC -XX:TieredStopAtLevel=1 -Xms32m",  # starts sooner and smaller
}


@contextmanager
def local_spark() -> Iterator["SparkSession | None"]:
    """Give a session with two workers that listens on loopback only, or None, having said why there is none."""
    if find_spec("pyspark") is None or not (os.environ.get("JAVA_HOME") or shutil.which("java")):
        print("No Spark here: it needs the package pyspark, and Java 17 or later.")
        yield None
        return
    from pyspark import SparkContext
    from pyspark.sql import SparkSession

    if (running := SparkSession.getActiveSession()) is not None:
        yield running  # the learner's own, so not ours to stop
        return
    launched = SparkContext._gateway is None
    with tempfile.TemporaryFile() as log:
        try:
            with _environment(SPARK_LOCAL_IP="127.0.0.1", PYSPARK_PYTHON=sys.executable), _errors_to(log):
                spark = SparkSession.builder.master("local[2]").config(map={**_OPTIONS}).getOrCreate()
        except Exception as error:  # a Java that is missing, too old or too new fails in many ways
            log.seek(0)
            print(f"Spark did not start. It needs Java 17 or later.\n{error}\n{log.read(800).decode(errors='replace')}")
            spark = None
    try:
        yield spark
    finally:
        if spark is not None:
            spark.stop()
        if launched:
            _end_java()


@contextmanager
def _environment(**variables: str) -> Iterator[None]:
    """Set variables that Spark reads as it starts. Left set, they would cut a later session off from its cluster."""
    before = {name: os.environ[name] for name in variables if name in os.environ}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in variables:
            del os.environ[name]
        os.environ.update(before)


@contextmanager
def _errors_to(log: IO[bytes]) -> Iterator[None]:
    """Hand `log` to the processes started meanwhile as their standard error. Java's notices would fill the cell."""
    original = os.dup(2)
    os.dup2(log.fileno(), 2)
    try:
        yield
    finally:
        os.dup2(original, 2)
        os.close(original)


def _end_java() -> None:
    """PySpark keeps Java, and its memory, until Python exits. Closing its input tells it to go."""
    from pyspark import SparkContext

    gateway, SparkContext._gateway, SparkContext._jvm = SparkContext._gateway, None, None
    if gateway is not None and gateway.proc is not None:
        gateway.shutdown()
        gateway.proc.stdin.close()
        gateway.proc.wait(30)
