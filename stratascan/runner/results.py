"""A run's results as tables, read from its folder at any time, also in mid-run."""

import json
from collections import defaultdict
from dataclasses import dataclass, fields, replace
from functools import cached_property
from pathlib import Path
from statistics import fmean, median, stdev
from typing import Any, get_args

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from stratascan.core.arrays import Floats, Ints
from stratascan.core.errors import InputError
from stratascan.runner.cells import Cell, Record, Status, score_both_ways
from stratascan.runner.execution.dispatch import Ceilings
from stratascan.runner.store import TABLES, Store
from stratascan.scoring import Scores, TargetScore

Row = dict[str, Any]

_SCORES = {field.name: field.type for field in fields(Scores) if field.name != "targets"}
_TARGET = {field.name: field.type for field in fields(TargetScore)}
_GROUP = {"case": str, "n": int, "method": str, "told": bool, "unlabelled": str}
_CELL = {"case": str, "n": int, "seed": int, **_GROUP}
_RECORD = {
    "status": str,
    **dict.fromkeys(["seconds", "cpu_seconds", "peak_rss_mib", "setup_seconds"], float),
    "error": str,
    "host": str,
    "pinned": bool,
}
_SETTINGS = {"threads": int, "timeout": float, "memory_mb": float}
_ORIGIN = dict.fromkeys(["family", "case_params", "method_params", "key"], str)
_COUNTS = get_args(Status)
_HEADLINE = ["target_f1", "discovery_rate", "background_f1", "ari", "n_clusters"]
_SUMMARISED = [*_HEADLINE, "seconds", "cpu_seconds", "peak_rss_mib"]
_STATISTICS: dict[str, Any] = {
    "": (fmean, 1),
    "_median": (median, 1),
    "_sd": (stdev, 2),
}  # With least counts.
_ARROW: dict[Any, Any] = {str: pa.string(), int: pa.int64(), float: pa.float64(), bool: pa.bool_()}


@dataclass
class Run:
    """The planned cells of a run folder, and the records of those that have ended."""

    store: Store
    provenance: dict[str, Any]
    planned: list[Cell]
    records: dict[str, Record]

    def rows(self) -> list[Row]:
        """A row for each planned cell; those still to run have the status ``pending``."""
        ceilings = Ceilings(self.planned, self.records)
        rows = []
        for cell in self.planned:
            record = self.records.get(cell.key)
            if record is None:
                reason = ceilings.reason_to_skip(cell)
                record = Record("skipped" if reason else "pending", reason)
            rows.append(_row(cell, record))
        return rows

    @property
    def cells(self) -> pa.Table:
        return _cells_table(self.rows())

    @property
    def targets(self) -> pa.Table:
        return _targets_table(self.rows())

    @property
    def summary(self) -> pa.Table:
        return _summary_table(self.rows())

    def labels(self, key: str) -> Ints:
        """The labels of a cell whose status is ``ok``."""
        return self.store.labels(self.by_key[key]).astype(np.int64)

    def data(self, key: str) -> tuple[Floats, Ints]:
        """The points and the truth of a cell."""
        cell = self.by_key[key]
        stored = self.store.data_path(cell.data.digest)
        if not (cell.data.family or self.store.has_data(cell.data.digest)):
            raise InputError(f"{stored} is absent or damaged. Run the protocol again.")
        return cell.data.load(cell.n, cell.seed, stored)

    @cached_property
    def by_key(self) -> dict[str, Cell]:
        return {cell.key: cell for cell in self.planned}

    def write_tables(self) -> None:
        rows = self.rows()
        ended = [row for row in rows if row["status"] != "pending"]
        tables = _cells_table(ended), _targets_table(ended), _summary_table(rows)
        for name, table in zip(TABLES, tables, strict=True):
            with self.store.writing(self.store.table_path(name)) as path:
                pq.write_table(table, path)


def load_run(folder: str | Path) -> Run:
    store = Store(Path(folder))
    provenance, cells = store.provenance(), store.cells()
    return Run(store, provenance, cells, store.records(cells))


def rescore(folder: Path) -> Run:
    """Score the stored labels again, and write the tables anew."""
    Store(folder).provenance()
    with Store(folder).locked():
        run = load_run(folder)
        by_input = defaultdict(list)
        for cell in run.by_key.values():
            if cell.key in run.records and run.records[cell.key].status == "ok":
                by_input[json.dumps([vars(cell.data), cell.n, cell.seed])].append(cell)
        for cells in by_input.values():
            _, truth = run.data(cells[0].key)
            for cell in cells:
                labels = run.store.labels(cell)
                record = replace(run.records[cell.key], scores=score_both_ways(truth, labels))
                if record != run.records[cell.key]:
                    run.store.write_result(cell, record, labels)
                    run.records[cell.key] = record
        run.write_tables()
    return run


def summarise(rows: list[Row], *by: str) -> list[Row]:
    """Counts of each status, and statistics over the completed cells alone, for each group."""
    groups = defaultdict(list)
    for row in rows:
        groups[tuple(row[name] for name in by)].append(row)
    summaries = []
    for group, members in groups.items():
        statuses = [row["status"] for row in members]
        summary = dict(zip(by, group, strict=True), total=len(members))
        summary |= {status: statuses.count(status) for status in _COUNTS}
        for name in _SUMMARISED:
            values = [r[name] for r in members if r["status"] == "ok" and r[name] is not None]
            for suffix, (statistic, least) in _STATISTICS.items():
                summary[name + suffix] = statistic(values) if len(values) >= least else None
        summaries.append(summary)
    return summaries


def _row(cell: Cell, record: Record) -> Row:
    return {
        **{
            name: getattr(cell, name)
            for name in ("case", "n", "seed", "method", "unlabelled", "key")
        },
        **{name: getattr(record, name) for name in _RECORD},
        **record.scores.get(cell.unlabelled, {}),
        **vars(cell.limits),
        "told": cell.recipe.true_count_as is not None,
        "family": cell.data.family,
        "case_params": json.dumps(cell.data.params),
        "method_params": json.dumps(cell.recipe.params),
    }


def _cells_table(rows: list[Row]) -> pa.Table:
    headline = {name: _SCORES[name] for name in _HEADLINE}
    return _table(
        rows, _CELL | {"status": str} | headline | _RECORD | _SCORES | _SETTINGS | _ORIGIN
    )


def _targets_table(rows: list[Row]) -> pa.Table:
    targets = [
        {name: row[name] for name in (*_CELL, "key")} | target
        for row in rows
        for target in row.get("targets", ())
    ]
    return _table(targets, _CELL | _TARGET | {"key": str})


def _summary_table(rows: list[Row]) -> pa.Table:
    """A row for each case, size and method, over its seeds."""
    measures = {name + suffix: float for name in _SUMMARISED for suffix in _STATISTICS}
    counts = dict.fromkeys(["total", *_COUNTS], int)
    return _table(summarise(rows, *_GROUP), _GROUP | counts | measures)


def _table(rows: list[Row], types: dict[str, Any]) -> pa.Table:
    return pa.Table.from_pylist(rows, pa.schema({n: _ARROW[kind] for n, kind in types.items()}))
