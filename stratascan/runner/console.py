"""What a run shows in the terminal. Users' names are never read as markup."""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, get_args

from rich import progress

from stratascan.core.terminal import Column, console, print_table, printable
from stratascan.core.text import counted
from stratascan.runner.cells import Cell, Record, Status, marked

if TYPE_CHECKING:
    from stratascan.runner.protocol.grid import CaseVariant
    from stratascan.runner.results import Run

Row = dict[str, Any]

MOST_LINES = 60  # Above this, the table has a line for each method only.
MOST_PROBLEMS = 10
METHODS_ACROSS = 5

_log = logging.getLogger("stratascan")
SCORE_COLUMNS = {
    "target_f1": Column("Target\nF1", ".3f"),
    "discovery_rate": Column("Found", ".2f"),
    "background_f1": Column("Backgr.\nF1", ".3f"),
    "n_clusters": Column("Clusters", ",.1f"),
}
_COST_COLUMNS = {
    "seconds": Column("Time\n(s)", ",.2f"),
    "peak_rss_mib": Column("Peak\nMiB", ",.0f"),
}


class Progress(progress.Progress):
    """A bar with the time remaining in a terminal, and a line for each cell in a log file."""

    def __init__(self, total: int) -> None:
        super().__init__(
            progress.BarColumn(),
            progress.MofNCompleteColumn(),
            progress.TimeElapsedColumn(),
            progress.TextColumn("remaining"),
            progress.TimeRemainingColumn(),
            console=console(stderr=True, soft_wrap=True),
            transient=True,
            refresh_per_second=2,
            speed_estimate_period=24 * 3600,
        )
        self._task = self.add_task("", total=total)
        self.advance(self._task, 0)

    def ended(self, cell: Cell, record: Record | None) -> None:
        self.advance(self._task)
        task = self.tasks[0]
        if record and (record.status != "ok" or not self.console.is_terminal):
            took = f" in {record.seconds:.2f} s" if record.seconds else ""
            line = f"[{task.completed:.0f}/{task.total}] {cell}: {record.status}{took}"
            self.console.print(printable(line))


def print_results(run: Run) -> None:
    """Means over completed cells, in the protocol's order: nothing is ranked."""
    from stratascan.runner.results import mean_text, summarise

    rows = run.rows()
    sections: dict[str, list[Row]] = defaultdict(list)
    by_case = summarise(rows, "case", "n", "method", "told")
    for row in by_case if len(by_case) <= MOST_LINES else ():
        sections[f"{row['case']} ({row['n']:,})" if row["n"] else row["case"]].append(row)
    if len(sections) != 1:
        sections["All completed cells"] = summarise(rows, "method", "told")
    measures = SCORE_COLUMNS | _COST_COLUMNS
    lines: list[Row] = []
    for heading, members in sections.items():
        lines.append({"method": heading})
        for row in members:
            others = [status for status in get_args(Status) if status != "ok" and row[status]]
            done = " ".join([f"{row['ok']}/{row['total']}", *others])
            means = {name: mean_text(row, name, form, "\n") for name, (_, form) in measures.items()}
            method = marked(row["method"], row["told"])
            lines.append({"method": f"  {method}", "done": done, **means})
    names = {"method": Column("Case (n)\n  Method"), "done": Column("Done")}
    print_table(lines, names | {name: Column(c.heading, "s") for name, c in measures.items()})
    _print_suites([row | {"method": marked(row["method"], row["told"])} for row in rows])


def _print_suites(rows: list[Row]) -> None:
    from stratascan.runner.suites import suite_means, suite_name, suite_text

    methods = list(dict.fromkeys(row["method"] for row in rows if row["status"] == "ok"))
    keys = {method: f"method {place}" for place, method in enumerate(methods[:MOST_LINES])}
    lines: dict[str, Row] = defaultdict(dict)
    for mean in suite_means([row for row in rows if row["method"] in keys]):
        about = {"suite": suite_name(mean), "cases": mean["of_cases"]}
        lines[mean["suite"]] |= about | {keys[mean["method"]]: suite_text(mean)}
    first = {"suite": Column("Target F1"), "cases": Column("Cases", ",")}
    for start in range(0, len(keys) if lines else 0, METHODS_ACROSS):
        shown = list(keys)[start : start + METHODS_ACROSS]
        print_table(lines.values(), first | {keys[name]: Column(name, "s") for name in shown})


def warn_of_problems(run: Run, rows: list[Row]) -> None:
    """Say once why cells were skipped or failed."""
    _warn_of_skips(row["error"] for row in rows if row["status"] == "skipped")
    failed = {(row["method"], row["error"]): row for row in rows if row["status"] == "error"}
    for row in list(failed.values())[:MOST_PROBLEMS]:
        log = run.store.log_path(run.by_key[row["key"]])
        _log.warning("Error in %s on %s: %s See %s", row["method"], row["case"], row["error"], log)


def warn_of_raw_cases(cases: Iterable[CaseVariant]) -> None:
    """Say which files ``stratascan cluster`` would prepare, while the protocol does not."""
    raw = {case.entry.name: case.unlike_cluster for case in cases if case.unlike_cluster}
    for name, step in list(raw.items())[:MOST_PROBLEMS]:
        _log.warning("Warning: %s is clustered as stored. `cluster` would %s.", name, step)
    if raw:
        _log.warning(
            "The scores of %s may be far lower for that. Choose with `prepare: cluster` or "
            "`prepare: none`.",
            counted(len(raw), "case"),
        )


def print_plan(cells: list[Cell], records: dict[str, Record], todo: list[Cell]) -> None:
    """For each method, how many cells are done, to run and skipped."""
    to_run = {cell.key for cell in todo}
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for cell in cells:
        state = "done" if cell.key in records else "to run" if cell.key in to_run else "skipped"
        counts[marked(cell.method, cell.recipe.true_count_as is not None)][state] += 1
    states = {state: Column(state.capitalize(), ",") for state in ("done", "to run", "skipped")}
    rows = [{"method": name, **{s: count[s] for s in states}} for name, count in counts.items()]
    print_table(rows[:MOST_LINES], {"method": Column("Method"), **states})
    _warn_of_skips(cell.skipped for cell in cells if cell.skipped)


def _warn_of_skips(reasons: Iterable[str]) -> None:
    for reason, count in Counter(reasons).most_common(MOST_PROBLEMS):
        _log.warning("Warning: %d cell(s) skipped. %s", count, reason)
