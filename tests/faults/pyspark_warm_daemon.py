"""PySpark's daemon, with the heavy imports done once and not in each worker that it forks."""

import numba  # noqa: F401
import pandas  # noqa: F401
import pyspark.worker  # noqa: F401
from pyspark.daemon import manager

if __name__ == "__main__":
    manager()
