"""What the sections share: their options, the runner, and the clock."""

import platform
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pandas as pd
import yaml

from benchmarks.speed import peers
from stratascan.runner.protocol.sources import digest, file_digest
from stratascan.runner.provenance import provenance
from stratascan.runner.run import Options, Runner

SEED = 42


@dataclass(frozen=True)
class Bench:
    folder: Path
    data_dir: Path | None
    quick: bool
    jobs: int
    force: bool

    def size(self, rows: int) -> int:
        return max(1000, rows // 100) if self.quick else rows

    @cached_property
    def cytometry_files(self) -> list[Path]:
        if self.data_dir is None:
            return []
        files = sorted(self.data_dir.resolve().glob("labelled/cytometry/*.npz"))
        return sorted(files, key=lambda file: file.stat().st_size)[:2] if self.quick else files

    @cached_property
    def source_digest(self) -> str:
        folders = peers.ROOT / "stratascan", Path(__file__).parent
        files = [file for folder in folders for file in sorted(folder.rglob("*.py"))]
        return digest([file_digest(file) for file in files], machine())[:12]

    def run(
        self, cases: list[dict], methods: list[str], seeds: tuple = (SEED,), threads: int = 1
    ) -> pd.DataFrame:
        """A row for each cell. Sections share one run folder, and so any cell that they repeat."""
        protocol = {
            "name": "benchmark",
            "limits": {"threads": threads, "timeout": 1200, "memory_mb": 8192},
            "seeds": list(seeds),
            "cases": cases,
            "methods": [peers.method(name) if name in peers.HOMES else name for name in methods],
        }
        path = self.folder / "protocol.yaml"
        path.write_text(yaml.safe_dump(protocol))
        options = Options(
            out=self.folder / "cells", jobs=self.jobs, force=self.force, retry_failed=True
        )
        run = Runner(path, options).run()
        cells = run.cells.to_pandas()
        cells["labels"] = [
            hash(run.labels(cell.key).tobytes()) if cell.status == "ok" else None
            for cell in cells.itertuples()
        ]
        return cells


def timed(function: Callable[..., Any], *arguments: Any, **options: Any) -> tuple[Any, float]:
    """The result of a call, and its wall seconds."""
    started = time.perf_counter()
    result = function(*arguments, **options)
    return result, time.perf_counter() - started


@cache
def machine() -> str:
    about = provenance(Runner("main-panel", Options()).plan)["hardware"]
    libraries = ", ".join(f"{name} {version(name)}" for name in ("numpy", "numba", "faiss-cpu"))
    return (
        f"{about['processor']}, {about['cores']} cores, {about['memory_mib'] / 1024:.0f} GiB; "
        f"{platform.system()}, Python {platform.python_version()}, {libraries}.\n"
    )
