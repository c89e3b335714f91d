"""Seconds to read each file format, and the share of ``stratascan cluster`` that is not the fit.

Usage: python benchmarks/files.py [ROWS]
"""

import gzip
import re
import subprocess
import sys
import tempfile
import time
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from stratascan.datasets import read_table
from stratascan.io.fcs_writer import write_fcs
from stratascan.io.table import annotate

MARKERS = 20
WORKBOOK_ROWS = 50_000


def make_events(rows: int) -> pa.Table:
    """Thirty populations of very different sizes, as raw fluorescence."""
    rng = np.random.default_rng(0)
    shares = 0.8 ** np.arange(30)
    positive = (rng.random((30, MARKERS)) < 0.3)[rng.choice(30, rows, p=shares / shares.sum())]
    events = positive * rng.lognormal(8.5, 0.5, positive.shape) + rng.normal(0, 80, positive.shape)
    return pa.table({f"CD{n + 1}": events[:, n].astype(np.float32) for n in range(MARKERS)})


def write_formats(events: pa.Table, folder: Path) -> None:
    matrix = np.column_stack(events.columns)
    spill = np.eye(MARKERS) + 0.01 * np.eye(MARKERS, k=1)
    keyword = ",".join([str(MARKERS), *events.column_names, *map(str, spill.ravel())])
    write_fcs(annotate(events, keywords={"spillover": keyword}), {}, folder / "events.fcs")
    pyarrow.parquet.write_table(events, folder / "events.parquet")
    np.save(folder / "events.npy", matrix)
    np.savez(folder / "events.npz", X=matrix)
    pyarrow.csv.write_csv(events, folder / "events.csv")
    text = (folder / "events.csv").read_bytes()
    (folder / "decimal-commas.csv").write_bytes(text.translate(bytes.maketrans(b",.", b";,")))
    (folder / "events.csv.gz").write_bytes(gzip.compress(text, 1))
    if find_spec("anndata"):
        import anndata

        anndata.AnnData(matrix).write_h5ad(folder / "events.h5ad")
    if find_spec("openpyxl"):
        events[:WORKBOOK_ROWS].to_pandas().to_excel(folder / "events.xlsx", index=False)


def time_readers(folder: Path) -> None:
    pa.set_cpu_count(1)
    for path in sorted(folder.iterdir()):
        start, cpu_start = time.perf_counter(), time.process_time()
        rows = len(read_table(path))
        wall, cpu = time.perf_counter() - start, time.process_time() - cpu_start
        print(f"{path.name:20} {rows:>10,} rows {wall:6.2f} s ({cpu:.2f} CPU s)", flush=True)


def time_cluster(folder: Path) -> None:
    command = [sys.executable, "-m", "stratascan", "cluster", "events.fcs", "--out", "out"]
    start = time.perf_counter()
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True)
    total = time.perf_counter() - start
    steps = {name: float(s) for name, s in re.findall(r"(\w+).* took (\S+) s", done.stderr)}
    fit, finer = steps["Clustering"], steps["Finding"]
    print(
        f"cluster: fit {fit:.1f} s, subclusters {finer:.1f} s, all else {total - fit - finer:.1f} s"
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        write_formats(make_events(int(sys.argv[1]) if sys.argv[1:] else 1_000_000), Path(name))
        time_readers(Path(name))
        time_cluster(Path(name))
