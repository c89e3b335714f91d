"""The sample sheet: which sample, condition, batch and subject each file is."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PureWindowsPath

from stratascan.analysis.study.records import read_records, spelt_alike
from stratascan.core.errors import InputError
from stratascan.core.text import counted, quoted
from stratascan.io.table import listing, tidy_text

FACTORS = ("condition", "batch", "subject")
_GAPS = ("NA", "N/A", "n/a", "#N/A", "NaN", "nan", "?")


def _headings(*words: str) -> tuple[str, ...]:
    return tuple(word + end for word in words for end in ("", "id", "name", "no", "number", "#"))


_HEADINGS = {
    "file": ("file_name", "files", "fcs_file", "path"),
    "sample": ("sample_id", "sample_name"),
    "condition": _headings("condition", "group", "treatment"),
    "batch": _headings("batch"),
    "subject": _headings("subject", "patient", "donor"),
}


@dataclass(frozen=True)
class Sample:
    """One or more files. What the sheet does not say is None."""

    name: str
    files: tuple[str, ...]
    condition: str | None = None
    batch: str | None = None
    subject: str | None = None


@dataclass(frozen=True)
class Study:
    """The samples, in the order of the sheet."""

    samples: tuple[Sample, ...]

    @classmethod
    def of_files(cls, files: Sequence[str]) -> Study:
        """Without a sheet, each file is a sample."""
        return cls(tuple(Sample(file, (file,)) for file in files))

    @cached_property
    def sample_of(self) -> dict[str, Sample]:
        return {file: sample for sample in self.samples for file in sample.files}

    def levels(self, factor: str) -> list[str]:
        """The conditions, batches or subjects, in order of appearance."""
        return list(filter(None, dict.fromkeys(getattr(s, factor) for s in self.samples)))

    @property
    def summary(self) -> str:
        """What was understood of the sheet, in which a column that was not recognised shows."""
        parts = [
            f"{factor}: {listing(self.levels(factor), 8) or 'not given'}" for factor in FACTORS
        ]
        return f"The sheet has {counted(len(self.samples), 'sample')}; {'; '.join(parts)}."

    def linked_batches(self) -> list[list[str]]:
        """Groups of batches that share conditions, the largest first. Between two groups, a batch
        effect cannot be told from biology."""
        import networkx as nx  # Slow to import.

        links = [(("batch", s.batch), ("condition", s.condition)) for s in self.samples if s.batch]
        groups = nx.connected_components(nx.Graph(links))
        batches = [sorted(name for kind, name in group if kind == "batch") for group in groups]
        return sorted(batches, key=len, reverse=True)


def listed_files(sheet: Path) -> list[Path]:
    """The files that a sheet names. They are looked for from its own folder, and then from here."""
    return [_located(sheet, record["file"]) for record in _read(sheet)]


def _located(sheet: Path, cell: str) -> Path:
    """As typed, or else in any letter case, with any suffix, or straight beside the sheet."""
    named = Path(cell.removeprefix("'").replace("\\", "/"))
    for path in (sheet.parent / named, named):
        if path.exists():
            return path
    for folder in (sheet.parent / named.parent, sheet.parent):
        paths = sorted(folder.glob("*"))
        found = [
            path for path in paths if _parts(named.name) in map(_parts, (path.name, path.stem))
        ]
        if len(found) > 1:
            names = listing([path.name for path in found], 3)
            raise InputError(f"{sheet}: {quoted(cell)} could mean {names}.")
        if found:
            return found[0]
    raise InputError(
        f"{sheet}: there is no file {quoted(cell)} beside it. Name the files on the command line."
    )


def read_sheet(sheet: Path, files: Mapping[str, Path]) -> Study:
    """The study of ``files``, which are given by name. Each needs one row, and each row a file."""
    records = _read(sheet)
    names = _files_meant(sheet, [record["file"] for record in records], files)
    columns = {}
    for field in ("sample", *FACTORS):
        gaps = _GAPS if field == "condition" else (*_GAPS, "-")  # A condition may be + or -.
        cells = ["" if (cell := record.get(field, "")) in gaps else cell for record in records]
        if any(cells) and not all(cells):
            raise InputError(f"{sheet}: {quoted(names[cells.index('')])} has no {field}.")
        columns[field] = spelt_alike(cells) if field in FACTORS else cells
    samples: dict[str, Sample] = {}
    for row, file in enumerate(names):
        name, facts = columns["sample"][row] or file, {f: columns[f][row] or None for f in FACTORS}
        earlier = samples.get(name, Sample(name, (), **facts))
        for factor, level in facts.items():
            if getattr(earlier, factor) != level:
                raise InputError(
                    f"{sheet}: the files of sample {quoted(name)} differ in {factor}. Give them "
                    "sample names of their own."
                )
        samples[name] = Sample(name, (*earlier.files, file), **facts)
    return Study(tuple(samples.values()))


def _read(sheet: Path) -> list[dict[str, str]]:
    records = [r for r in read_records(sheet, _HEADINGS, ["file"]) if any(r.values())]
    for record in records:
        if not record["file"]:
            raise InputError(
                f"{sheet}: the row {listing([*filter(None, record.values())])} has no file."
            )
    return records


def _files_meant(sheet: Path, cells: list[str], files: Mapping[str, Path]) -> list[str]:
    """The name of the file that each cell means."""
    spellings: dict[tuple[str, ...], set[str]] = {}
    for name, path in files.items():
        full = path.absolute()
        for whole in map(_parts, (name, path.resolve(), full, full.with_suffix(""))):
            for start in range(len(whole)):
                spellings.setdefault(whole[start:], set()).add(name)
    meant: list[str] = []
    unknown = []
    for cell in cells:
        parts = _parts(cell.removeprefix("'"))
        # A sheet from another machine has folders that this one lacks.
        endings = (spellings.get(parts[start:]) for start in range(len(parts)))
        found = {cell} if cell in files else next(filter(None, endings), set())
        if len(found) > 1:
            raise InputError(f"{sheet}: {quoted(cell)} could mean {listing(sorted(found), 3)}.")
        if found & {*meant}:
            raise InputError(f"{sheet}: {quoted(min(found))} has two rows.")
        meant += found
        unknown += [] if found else [cell]
    missing = [name for name in files if name not in meant]
    faults = [f"it has no row for {listing(missing, 5)}"] * bool(missing)
    faults += [f"it lists {listing(unknown, 5)}, which the command does not"] * bool(unknown)
    if faults:
        raise InputError(f"{sheet}: {', and '.join(faults)}.")
    return meant


def _parts(path: object) -> tuple[str, ...]:
    """Windows's paths take either kind of slash."""
    return tuple(tidy_text(part).casefold() for part in PureWindowsPath(str(path)).parts)
