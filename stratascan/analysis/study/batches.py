"""Which batches of a study are aligned, to what, and what the user is told of it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from stratascan.analysis.notes import Note
from stratascan.analysis.study.alignment import (
    Alignment,
    Move,
    align_batches,
    align_to_model,
    guess_batches,
)
from stratascan.analysis.study.resemblance import on_faint
from stratascan.analysis.study.sheet import Study
from stratascan.core.arrays import Floats
from stratascan.core.errors import InputError
from stratascan.core.text import counted, quoted
from stratascan.io.table import listing

RowsOf = Callable[[Sequence[str]], Floats]
"""Given files: their prepared rows with any gaps, or an even sample of them."""
_MOST_OF_ITS_OWN = 0.25
_ENOUGH_ROWS = 300


@dataclass(frozen=True)
class Batches:
    """The batch of each file, and the alignment of those batches that have one."""

    of_file: dict[str, str] = field(default_factory=dict)
    alignment: Alignment = field(default_factory=dict)
    notes: list[Note] = field(default_factory=list)

    @classmethod
    def named_by(cls, study: Study) -> Batches:
        return cls({file: sample.batch for file, sample in study.sample_of.items() if sample.batch})

    def moves(self, file: str) -> bool:
        move = self.alignment.get(self.of_file.get(file, ""))
        return bool(move and move.warp)

    def apply(self, rows: Floats, file: str, threads: int = 1) -> Floats:
        """Any prepared rows of one file, in their aligned places."""
        return self.alignment[self.of_file[file]].apply(rows, threads) if self.moves(file) else rows

    def rows_by_batch(
        self, names: Sequence[str], rows_of: RowsOf, columns: Sequence[str]
    ) -> dict[str, Floats]:
        """Of those batches that have any value. Each needs enough complete rows to align it by."""
        found = {}
        for name in names:
            rows = rows_of([file for file, own in self.of_file.items() if own == name])
            known = np.isfinite(rows)
            complete, some = known.all(axis=1).sum(), known.any(axis=1).sum()
            if complete < min(_ENOUGH_ROWS, some / 4):
                column = int((counts := known.sum(axis=0)).argmin())
                raise InputError(
                    f"Batch {quoted(name)} has too few complete rows to be aligned: "
                    f"{quoted(columns[column])} is empty in {1 - counts[column] / len(rows):.0%} "
                    "of it. Fit without that column (--exclude), or give --no-align."
                )
            if some:
                found[name] = rows
        return found


def fit_batches(study: Study, rows_of: RowsOf, threads: int, columns: Sequence[str]) -> Batches:
    """Align each group of batches that share conditions. ``columns`` names the rows' columns."""
    named = Batches.named_by(study)
    alignment: Alignment = {}
    for group in study.linked_batches():
        if len(group) > 1 and len(rows := named.rows_by_batch(group, rows_of, columns)) > 1:
            alignment |= align_batches(rows, threads)
    return fitted_batches(study, alignment, columns)


def fitted_batches(study: Study, alignment: Alignment, columns: Sequence[str]) -> Batches:
    """With the ``alignment`` that `fit_batches` found for this study."""
    batches = Batches(Batches.named_by(study).of_file, alignment, list(_notes(alignment)))
    for name, move in alignment.items():
        if move.faint_column is not None:
            text = f"in batch {quoted(name)}, {on_faint(columns[move.faint_column])}"
            batches.notes.append(Note(text, is_warning=True))
    if len(groups := study.linked_batches()) > 1:
        apart = listing([" + ".join(group) for group in groups], 6)
        text = (
            f"condition and batch coincide: the batches {apart} share no condition. A batch effect "
            "between them cannot be told from biology, so they are not aligned to each other."
        )
        batches.notes.append(Note(text, is_warning=True))
    return batches


def further_batches(
    study: Study,
    rows_of: RowsOf,
    threads: int,
    columns: Sequence[str],
    saved: Alignment,
    fitted: Floats,
) -> Batches:
    """Under a saved model, which has the alignment ``saved`` and some of its ``fitted`` rows."""
    named = Batches.named_by(study)
    if not named.of_file and any(move.warp for move in saved.values()):
        named, saved = _guessed(study, rows_of, threads), {}  # The fit needed alignment.
    names = list(dict.fromkeys(named.of_file.values()))
    known = {name: saved[name] for name in names if name in saved}
    new = named.rows_by_batch([name for name in names if name not in saved], rows_of, columns)
    alignment = align_to_model(new, fitted, threads) if new else {}
    notes = [Note(f"Batch {quoted(name)} is aligned as it was in the fit.") for name in known]
    return Batches(named.of_file, known | alignment, [*named.notes, *notes, *_notes(alignment)])


def _guessed(study: Study, rows_of: RowsOf, threads: int) -> Batches:
    """Alike samples share a map. One for each would even out the differences between them."""
    groups = guess_batches([rows_of(sample.files) for sample in study.samples], threads)
    batches = Batches()
    for number, group in enumerate(groups, 1):
        samples = [study.samples[row] for row in group]
        batch = samples[0].name if len(study.samples) == 1 else str(number)
        batches.of_file.update({file: batch for sample in samples for file in sample.files})
        if len(study.samples) > 1:
            names = listing([sample.name for sample in samples])
            text = f"Batch {quoted(batch)} is a guess, since no sheet names any: {names}."
            batches.notes.append(Note(text))
    if len(groups) > 1 and len(study.levels("condition")) > 1:
        text = "the tests do not allow for batches that are guessed. Name them in the sheet."
        batches.notes.append(Note(text, is_warning=True))
    return batches


def _notes(alignment: Alignment) -> Iterator[Note]:
    for name, move in alignment.items():
        if move.onto != name:
            yield _note(name, move)


def _note(name: str, move: Move) -> Note:
    onto = "the model" if move.onto is None else f"batch {quoted(move.onto)}"
    if not move.shared:
        text = f"batch {quoted(name)} shares no population with {onto}, and is not aligned."
        return Note(text, is_warning=True)
    if move.own_share > _MOST_OF_ITS_OWN:
        text = (
            f"{move.own_share:.0%} of batch {quoted(name)} is in populations that {onto} lacks. "
            "They stay apart: check the stains of both."
        )
        return Note(text, is_warning=True)
    fate = "is aligned to" if move.warp else "needs no alignment to"
    shared = (
        f"they share {counted(move.shared, 'population')}, {1 - move.own_share:.0%} of its rows"
    )
    return Note(f"Batch {quoted(name)} {fate} {onto}: {shared}.")
