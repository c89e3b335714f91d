"""The tables of a run's report."""

from collections import Counter
from collections.abc import Callable, Iterable

from stratascan.report.comparison import (
    FAILURES,
    MEASURES,
    QUALITY,
    Comparison,
    Row,
    describe,
    number,
)
from stratascan.report.formats import Table
from stratascan.runner.results import mean_text

_HEADINGS = [heading for heading, _ in MEASURES.values()]


def completion(group: Row) -> str:
    return f"{group['ok']}/{group['total']}"


def methods_table(comparison: Comparison) -> Table:
    rows = [
        [group["method"], number(group["rank"], "d"), completion(group), str(group["cases"])]
        + [mean_text(group, measure, form) for measure, (_, form) in MEASURES.items()]
        for group in comparison.by_method
    ]
    caption = (
        "Means over each method's completed cells. A method is ranked only if it completed every "
        "cell that any method did: the means of unranked methods are not comparable. A score that "
        "is undefined for a case is left out of its mean, which then says how many it covers."
    )
    header = ["Method", "Rank", "Completed", "Cases", *_HEADINGS]
    return Table(caption, header, rows, records=comparison.by_method)


def matrix_table(
    comparison: Comparison,
    measures: Iterable[str] = QUALITY,
    text: Callable[[Row, str], str] = describe,
) -> Table:
    """Methods by cases, with the longer of the two running down the page."""
    upright = len(comparison.methods) >= len(comparison.inputs)
    methods, inputs = comparison.methods, comparison.inputs
    down, across = (methods, inputs) if upright else (inputs, methods)
    rows, records = [], []
    for measure in measures:
        for line in down:
            keys = [(column, line) if upright else (line, column) for column in across]
            groups = [comparison.by_input.get(key, {}) for key in keys]
            heading = MEASURES[measure].heading if line == down[0] else ""
            rows.append([heading, line, *(text(group, measure) for group in groups)])
            records += [
                {"measure": measure, "mean": group[measure]}
                | {name: group[name] for name in ("method", "case", "n", "ok", "total")}
                for group in filter(None, groups)
            ]
    caption = "Means over seeds; (a/b) marks a mean over only a of b cells. A dash is undefined."
    return Table(caption, ["Score", "Method" if upright else "Case", *across], rows, 2, records)


def cases_table(comparison: Comparison) -> Table:
    groups = list(comparison.by_input.values())
    rows = [
        [group["input"], group["method"], describe(group, "target_f1", spread=True)]
        + [
            describe(group, measure, spread=measure in QUALITY) if group["ok"] else ""
            for measure in list(MEASURES)[1:]
        ]
        for group in groups
    ]
    caption = "Mean ± standard deviation over seeds; (a/b) marks only a of b cells completed."
    return Table(caption, ["Case", "Method", *_HEADINGS], rows, 2, groups)


def differences_table(differences: list[Row], reference: str) -> Table:
    rows = [
        [
            row["method"],
            str(row["cases"]),
            str(row["pairs"]),
            f"{row['wins']} / {row['losses']}",
            f"{row['target_f1']:+z.3f}",
            f"{row['low']:+z.3f} to {row['high']:+z.3f}" if row["resampled"] else "-",
            row["resampled"] or "-",
            mean_text(row, "background_f1", "+z.3f"),
            number(row["n_clusters"], "+z,.1f"),
        ]
        for row in differences
    ]
    caption = (
        f"Each method minus {reference}, on the cells that both completed. The percentile "
        "bootstrap draws whole cases if there are five or more. It is not corrected for multiple "
        "tests."
    )
    header = ["Method", "Cases", "Pairs", "Better / worse", "Target F1", "95% interval", "Drawn"]
    return Table(caption, [*header, "Background F1", "Clusters"], rows, records=differences)


def completion_table(comparison: Comparison) -> Table:
    counts = ["total", "ok", *FAILURES]
    records = [{name: g[name] for name in ("method", *counts)} for g in comparison.by_method]
    header = ["Method", *(name.replace("_", " ").capitalize() for name in counts)]
    rows = [list(map(str, record.values())) for record in records]
    return Table("Cells by status. Only those that are ok have scores.", header, rows, 1, records)


def problems_table(comparison: Comparison) -> Table:
    failed = [row for row in comparison.rows if row["status"] not in ("ok", "pending")]
    tally = Counter((r["method"], r["case"], r["status"], r["error"]) for r in failed)
    header = ["Method", "Case", "Status", "Reason", "Cells"]
    records = [
        dict(zip(map(str.lower, header), (*problem, count), strict=True))
        for problem, count in tally.items()
    ]
    rows = [list(map(str, record.values())) for record in records]
    return Table("Why cells did not complete.", header, rows, 4, records)
