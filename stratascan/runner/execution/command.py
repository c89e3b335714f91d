"""Running an external program as a method, through files and without a shell."""

import re
import signal
import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np

from stratascan import datasets
from stratascan.core.arrays import Array
from stratascan.core.errors import InputError
from stratascan.runner.cells import Job
from stratascan.runner.execution.clock import Clock


class Command:
    """A command line with its placeholders filled in, and its input written."""

    def __init__(self, job: Job, params: dict[str, Any], X: Array, scratch: Path) -> None:
        cell, suffix = job.cell, job.cell.recipe.format
        self.folder = job.folder
        self.output, self.seconds = scratch / f"labels.{suffix}", scratch / "seconds.txt"
        source = scratch / f"input.{suffix}"
        _write_points(source, X)
        values = {
            **params,
            "input": source,
            "output": self.output,
            "seconds": self.seconds,
            "seed": cell.seed,
            "threads": cell.limits.threads,
            "python": sys.executable,
        }
        self.arguments = [
            re.sub(r"\{([\w.-]+)\}", lambda match: str(values.get(match[1], match[0])), argument)
            for argument in cell.recipe.command or ()
        ]

    def labels(self, clock: Clock) -> Any:
        """Run the program on the clock, and read what it wrote."""
        with clock.timing():
            status = subprocess.run(self.arguments, cwd=self.folder, check=False).returncode
        if status:
            raise InputError(f"The command {describe_exit(status)}.")
        if not self.output.exists():
            raise InputError("The command wrote nothing to {output}.")
        if any(str(self.seconds) in argument for argument in self.arguments):
            clock.correct(*self._own_times())
        if self.output.suffix == ".npy":
            return np.load(self.output)
        return datasets.read_labels(self.output).codes

    def _own_times(self) -> list[float]:
        try:
            times = [float(word) for word in self.seconds.read_text().split()]
        except OSError, ValueError:
            times = []
        if len(times) not in (1, 2) or not all(0 <= value < np.inf for value in times):
            raise InputError("The command must write its wall (and CPU) seconds to {seconds}.")
        return times


def describe_exit(status: int) -> str:
    if status >= 0:
        return f"exited with status {status}"
    return f"was killed by signal {-status} ({signal.strsignal(-status)})"


def _write_points(path: Path, X: Array) -> None:
    if path.suffix == ".npy":
        np.save(path, X)
        return
    import pyarrow as pa
    from pyarrow import csv

    csv.write_csv(pa.table({f"x{column + 1}": X[:, column] for column in range(X.shape[1])}), path)
