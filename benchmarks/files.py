"""Reading each file format, and ``stratascan cluster`` from end to end."""

import gzip
import tempfile
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path

import flowio
import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from benchmarks.bench import Bench, run_python, timed
from stratascan.datasets import read_table
from stratascan.report.formats import Table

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
    with (folder / "events.fcs").open("wb") as file:
        flowio.create_fcs(file, matrix.ravel(), events.column_names, None, {"spillover": keyword})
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


def files(bench: Bench) -> Iterator[Table]:
    with tempfile.TemporaryDirectory() as scratch:
        count, rows = bench.size(1_000_000), []
        write_formats(make_events(count), Path(scratch))
        for path in sorted(Path(scratch).iterdir()):
            table, seconds = timed(read_table, path)
            rows.append([f"Read {path.name}", f"{len(table):,}", f"{seconds:.2f}"])
        seconds = run_python(
            "-m", "stratascan", "cluster", "events.fcs", "--out", "out", cwd=scratch
        )
        rows.append(["stratascan cluster events.fcs, all cores", f"{count:,}", f"{seconds:.2f}"])
    caption = f"{MARKERS} columns, from the page cache."
    yield Table(caption, ["Operation", "Rows", "Seconds"], rows)
