"""From a protocol file to its cells. Every mistake is found here, before anything runs."""

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from operator import mul
from pathlib import Path
from typing import Any

from stratascan.core.errors import InputError
from stratascan.runner.cells import Cell
from stratascan.runner.names import case_groups, chosen_names
from stratascan.runner.protocol.document import Document
from stratascan.runner.protocol.grid import (
    CaseVariant,
    MethodVariant,
    case_variants,
    grid_size,
    method_variants,
)
from stratascan.runner.protocol.patterns import expand
from stratascan.runner.protocol.schema import CaseEntry, Protocol, as_list, read_protocol
from stratascan.runner.protocol.sources import Sources, digest

MAX_CELLS = 100_000
MAX_CHARACTERS = 20_000_000  # Of all cells together, as plan.json repeats the settings for each.


@dataclass(frozen=True)
class Plan:
    """A checked protocol, with its grids laid out as cells."""

    name: str
    path: Path
    protocol: Protocol
    cases: list[CaseVariant]
    methods: list[MethodVariant]
    cells: list[Cell]

    def select(self, methods: Collection[str] = (), cases: Collection[str] = ()) -> list[Cell]:
        """The cells of the named methods and cases; no name means all of them."""
        of_method = _chosen("method", methods, {m.name: [m.id] for m in self.methods})
        groups = {c.name: [*case_groups(c.name, c.entry.suite), c.entry.name] for c in self.cases}
        of_case = _chosen("case", cases, groups)
        cells = [cell for cell in self.cells if cell.method in of_method and cell.case in of_case]
        if not cells:
            raise InputError("The protocol runs none of these methods on any of these cases.")
        return cells


def plan_protocol(path: Path, data_dir: Path | None = None) -> Plan:
    """Read and check a protocol. Its data files are read too, as their content is in the keys."""
    if data_dir and not data_dir.is_dir():
        raise InputError(f"The data folder {data_dir} does not exist.")
    document = Document(path)
    protocol = read_protocol(document)
    folders = [data_dir, path.parent] if data_dir else [path.parent, Path()]
    entries: list[tuple[int, CaseEntry]] = []
    taken: set[tuple[str, Path]] = set()
    for position, written in enumerate(protocol.cases):
        with document.at("cases", position):
            entries += [(position, entry) for entry in expand(written, folders, taken)]
    with document.at():
        _check_size(protocol, [entry for _, entry in entries])
    sources = Sources(path.absolute().parent)

    methods: list[MethodVariant] = []
    for position, method in enumerate(protocol.methods):
        with document.at("methods", position):
            methods += method_variants(method, sources)
    ids = {method.name: [method.id] for method in methods}
    cases: list[CaseVariant] = []
    cells: list[Cell] = []
    for position, entry in entries:
        with document.at("cases", position):
            names = _chosen("method", entry.methods or (), ids)
            for case in case_variants(entry, folders, sources):
                cases.append(case)
                for chosen in (method for method in methods if method.name in names):
                    cells += _cells(protocol, case, chosen)

    for name, count in Counter(method.name for method in methods).items():
        if count > 1:
            raise document.error(["methods"], f"{name!r} appears twice. Give each its own `id`.")
    for row, count in Counter((c.case, c.n, c.seed, c.method) for c in cells).items():
        if count > 1:
            raise document.error(["cases"], f"{row[0]!r} appears twice. Give each its own `id`.")
    return Plan(protocol.name or path.stem, path, protocol, cases, methods, cells)


def _check_size(protocol: Protocol, cases: list[CaseEntry]) -> None:
    """Counted before any grid is laid out, and before restrictions."""
    inputs = [
        grid_size(case.params)
        * len(case.n or [None])
        * len(case.seeds or protocol.seeds)
        * len(case.unlabelled)
        for case in cases
    ]
    points = [grid_size(method.params) for method in protocol.methods]
    if (cells := sum(inputs) * sum(points)) > MAX_CELLS:
        raise InputError(f"{cells:,} cells are too many; the limit is {MAX_CELLS:,}.")
    of_cases = (_characters(case.params, case.obtain, case.file) for case in cases)
    of_methods = (_characters(m.params, m.estimator, m.command, m.uses) for m in protocol.methods)
    characters = sum(map(mul, inputs, of_cases, strict=True)) * sum(points)
    characters += sum(map(mul, points, of_methods, strict=True)) * sum(inputs)
    if characters > MAX_CHARACTERS:
        raise InputError(
            f"the settings of its {cells:,} cells come to {characters:,} characters; the limit is "
            f"{MAX_CHARACTERS:,}. Move long values to a file, and name it under `uses`."
        )


def _characters(params: dict[str, Any], *texts: Any) -> int:
    """The most text that one cell of an entry carries."""
    longest = (max(map(len, map(str, as_list(values))), default=0) for values in params.values())
    return sum(map(len, params)) + sum(longest) + sum(len(str(text)) for text in texts if text)


def _chosen(kind: str, wanted: Collection[str], groups: dict[str, list[str]]) -> Collection[str]:
    return set(chosen_names(wanted, groups, f"The protocol has no {kind}")) if wanted else groups


def _cells(protocol: Protocol, case: CaseVariant, method: MethodVariant) -> Iterator[Cell]:
    limits = protocol.limits.overridden(case.entry.limits, method.entry.limits)
    series = digest(vars(case.data), vars(method.recipe), method.code, vars(limits))
    for n in case.sizes:
        if n and method.entry.max_n and n > method.entry.max_n:
            continue
        for seed in case.entry.seeds or protocol.seeds:
            yield Cell(
                key=digest(series, n, seed),
                series=series,
                case=case.name,
                n=n,
                seed=seed,
                method=method.name,
                unlabelled=case.unlabelled,
                data=case.data,
                recipe=method.recipe,
                code=method.code,
                limits=limits,
                skipped=case.skipped or method.skipped,
                suite=case.entry.suite,
                sweep=method.id if method.setting else None,
                setting=method.setting,
            )
