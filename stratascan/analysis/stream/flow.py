"""The passes over an input that does not fit: sample, look again, fit, label, and describe."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import groupby
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from stratascan.analysis import fitting
from stratascan.analysis.inputs import Inputs, prepare_inputs
from stratascan.analysis.notes import Note, gap_notes
from stratascan.analysis.output.stored_labels import StoredLabels
from stratascan.analysis.preparation.gaps import fit_mixture
from stratascan.analysis.preparation.preparation import Preparation
from stratascan.analysis.progress import step
from stratascan.analysis.saved_model import SavedModel
from stratascan.analysis.settings import Settings
from stratascan.analysis.stream import steps
from stratascan.analysis.stream.budget import Budget, shown_size
from stratascan.analysis.stream.passes import Passes, Results, unpack_table
from stratascan.analysis.stream.rare_groups import GROUP_ROWS, Lookout, Suspects
from stratascan.analysis.stream.result import StreamedAnalysis, Totals, joined, labels_of
from stratascan.analysis.stream.steps import Labeller, Piece, Preparer
from stratascan.analysis.study.names import Naming
from stratascan.analysis.study.resemblance import MEASURED_ROWS
from stratascan.analysis.study.sheet import Study
from stratascan.core.arrays import Floats, Ints
from stratascan.core.terminal import say
from stratascan.core.text import counted
from stratascan.io.table import annotate

_DESCRIBING_ROWS = 1000  # Of each population, for the plots and the columns that are left out.


class Stream:
    """To cluster, call `survey`, then `fit` or `labeller`, and then `analysis`."""

    def __init__(
        self,
        pieces: list[Piece],
        settings: Settings,
        planned: Preparation | None,
        budget: Budget,
        passes: Passes,
        threads: int,
    ) -> None:
        self._pieces, self._settings, self._planned = pieces, settings, planned
        self._passes, self._threads, self._size = passes, threads, budget.sample_rows
        self._rate = min(1, self._size / pieces[-1].rows.stop)
        self._file_rows = {piece.file: piece.rows.stop - piece.offset for piece in pieces}
        self._sample = pd.DataFrame()
        self._fitted: list[Any] = []
        rows, chunks = counted(pieces[-1].rows.stop, "row"), counted(len(pieces), "chunk")
        memory = shown_size(budget.total)
        self._opening = Note(f"The {rows} are read in {chunks}, within {memory} of memory.")

    def glance(self) -> tuple[pa.Table, Ints, Floats]:
        """Of one file: the rows that `survey` decides by, their numbers in the file, and the
        `steps.column_extents` of all its rows."""
        pieces = self._pieces
        (table,), (numbers,) = (own.values() for own in self._taken(self._surveyed())[:2])
        results = self._passes.run(
            "Measuring", len(pieces), pieces.__getitem__, lambda: steps.extents
        )
        parts = [results.read(number, "extents")["extents"] for number in range(len(pieces))]
        least, most, missing = np.concatenate(parts).T
        extents = np.fmin.reduce(least, 1), np.fmax.reduce(most, 1), missing.sum(axis=1)
        return table, numbers, np.column_stack(extents)

    def survey(self, settled: Callable[[Inputs], Inputs]) -> None:
        """Draw an even sample, and decide from it how all rows are prepared and aligned."""
        inputs, _, draws = self._held(self._surveyed(), self._planned)
        inputs = settled(inputs)
        rows, preparation = inputs.rows(), inputs.preparation
        wanted = (rows.fitted & (draws < self._rate))[rows.labelled]
        self._sample = rows.points[wanted] if wanted.any() else rows.points
        if preparation.fills and not preparation.mixture:  # Other rows may have gaps.
            preparation = replace(preparation, mixture=fit_mixture(inputs.prepared))
        self._preparation, self._batches = preparation, inputs.batches
        self._notes = [*inputs.notes, self._opening]
        # A chunk is too small to show whether its markers are transformed; the sample has shown it.
        self._preparer = Preparer(replace(preparation, already_transformed=None), inputs.batches)

    def fit(self, estimator: Any) -> Labeller:
        """Fit on the even sample and the rare groups, and return what labels all rows."""
        least = getattr(estimator, "min_cluster_size", None) if self._is_ours(estimator) else None
        rare, groups = self._rare_rows(least or 0)
        points = pd.concat([self._sample, rare], ignore_index=True) if groups else self._sample
        text = f"The fit is of an even sample of {counted(len(self._sample), 'row')}"
        text += f", and {len(rare):,} more from {counted(groups, 'rare group')}." if groups else "."
        self._tell(Note(text))
        self._sample = pd.DataFrame()
        with step(f"Clustering with {self._settings.method}"):
            if least:
                estimator.min_cluster_size = least * self._rate
            fitting.fit_points(estimator, points)
            self._fitted = [np.asarray(estimator.labels_)]
            if self._is_ours(estimator):
                return self.labeller(estimator)
            return fitting.further_labeller(estimator, points)

    def labeller(self, estimator: Any) -> Labeller:
        """What labels all rows by a fitted model of the default method."""
        self._sample = pd.DataFrame()
        return estimator.row_labeller(subclusters=self._settings.subclusters)

    def analysis(
        self,
        study: Study,
        estimator: Any,
        labels: Labeller | StoredLabels,
        naming: Naming,
        model: SavedModel | None,
    ) -> StreamedAnalysis:
        """Label and count all rows, and fetch some of each population."""
        pieces, stored = self._pieces, labels if isinstance(labels, StoredLabels) else None
        labeller = None if isinstance(labels, StoredLabels) else labels
        results = self._passes.run(
            "Counting" if stored else "Labelling",
            len(pieces),
            lambda n: (pieces[n], stored and stored.read(pieces[n].rows)),
            lambda: partial(steps.label, self._preparer, labeller),
            *self._fitted,
        )
        with step("Merging the counts and medians"):
            totals = Totals.of(pieces, results, study, naming, self._preparer)
            places, found = self._describing_rows(results, totals)
        fetched = self._passes.run(
            "Fetching rows for the report",
            len(pieces),
            lambda n: (pieces[n], places[n]),
            lambda: steps.gather,
            *places,
        )
        inputs, numbers, draws = self._held(fetched, self._preparer.preparation)
        shares = np.repeat(list(map(self._share, range(len(pieces)))), list(map(len, places)))
        margin = np.ceil(1000 * totals.rank_error) / 10
        medians = f"each median is within {margin:g} percentiles of the true one"
        self._tell(
            Note(f"Counts and shares are exact, and {medians if margin else 'so are medians'}.")
        )
        self._tell(*gap_notes(self._preparation, totals.gaps))
        inputs = inputs.aligned(self._batches, self._threads)
        return StreamedAnalysis(
            self._settings,
            study,
            replace(inputs, preparation=self._preparation, notes=self._notes),
            replace(found, estimator=estimator).named(naming),
            model,
            pieces=pieces,
            results=results,
            totals=totals,
            numbers=numbers,
            even=draws < shares,
        )

    @staticmethod
    def _is_ours(estimator: Any) -> bool:
        return hasattr(estimator, "row_labeller")

    def _tell(self, *notes: Note) -> None:
        for note in notes:
            self._notes.append(note)
            say(str(note))

    def _share(self, number: int) -> float:
        """Of a piece's rows in the survey. A small file gives more, to align and judge it by."""
        least = min(MEASURED_ROWS, self._size / len(self._file_rows))
        return max(self._rate, least / self._file_rows[self._pieces[number].file])

    def _surveyed(self) -> Results:
        pieces = self._pieces
        say(str(self._opening))
        return self._passes.run(
            "Sampling", len(pieces), lambda n: (pieces[n], self._share(n)), lambda: steps.survey
        )

    def _held(self, results: Results, planned: Preparation | None) -> tuple[Inputs, Ints, Floats]:
        """The rows that a pass took: prepared, their numbers in their files, and their draws."""
        tables, numbers, draws = self._taken(results)
        with steps.true_row_numbers(numbers):
            inputs = prepare_inputs(tables, self._settings, planned, self._threads)
        return inputs, np.concatenate(list(numbers.values())), draws

    def _taken(self, results: Results) -> tuple[dict[str, pa.Table], dict[str, Ints], Floats]:
        """The same as they were read: the rows by file, and their numbers by path."""
        tables, numbers, draws = {}, {}, []
        for file, own in groupby(enumerate(self._pieces), lambda pair: pair[1].file):
            parts, rows = [], []
            for number, piece in own:
                taken = results.read(number, "table", "places")
                parts.append(unpack_table(taken["table"]))
                rows.append(piece.source.start + taken["places"])
                draws.append(piece.draws(places=taken["places"]))
            tables[file] = annotate(steps.pooled(parts), file_rows=self._file_rows[file])
            numbers[str(piece.source.path)] = np.concatenate(rows)
        return tables, numbers, np.concatenate(draws)

    def _rare_rows(self, least_size: float) -> tuple[pd.DataFrame, int]:
        """Enough rows of each group that the sample is short of, and the number of those groups.

        They weigh as much as the sampled rows. At their true, small weight a fit often overlooks
        them, and uneven weights cost it other clusters too.
        """
        sample, pieces, nothing = self._sample.to_numpy(), self._pieces, (self._sample[:0], 0)
        if self._rate == 1:
            return nothing
        with step("Indexing the sample"):
            lookout = Lookout.of(sample, self._rate, self._threads)
        if lookout is None:
            return nothing
        results = self._passes.run(
            "Looking for rare groups",
            len(pieces),
            pieces.__getitem__,
            lambda: partial(steps.look, self._preparer, lookout),
        )
        names = "points", "kinds", "draws"
        if not (parts := [own for n in range(len(pieces)) if (own := results.read(n, *names))]):
            return nothing
        points, kinds, draws = (np.concatenate([own[name] for own in parts]) for name in names)
        groups = lookout.groups(points, Suspects(*kinds.T))
        taken, count = np.zeros(len(points), np.bool_), 0
        for rows, size in sorted(groups, key=lambda group: -group[1]):
            wanted = GROUP_ROWS - round(size * self._rate) - taken[rows].sum()
            if size >= least_size and wanted > 0 and taken.sum() < len(sample) // 4:
                count += not taken[rows].any()
                rows = rows[~taken[rows]]
                taken[rows[np.argsort(draws[rows])[:wanted]]] = True
        return pd.DataFrame(points[taken], columns=self._sample.columns), count

    def _describing_rows(
        self, results: Results, totals: Totals
    ) -> tuple[list[Ints], fitting.Clustering]:
        """The surveyed rows and more of each small population: their places in each piece, and
        their labels."""
        sizes = sum(totals.by_file.values(), Counter())
        codes = np.array(sorted(sizes))
        most = np.clip(self._size // (4 * len(codes)), 30, _DESCRIBING_ROWS)
        shares = most / np.array([sizes[code] for code in codes.tolist()])
        subdivided = any(results.read(n, "subcluster") for n in range(len(self._pieces)))
        places, parts = list[Ints](), []
        for number, piece in enumerate(self._pieces):
            found, draws = labels_of(results, number, subdivided), piece.draws()
            own = np.searchsorted(codes, steps.group_codes(found.cluster, found.subcluster))
            more = found.labelled * shares.take(own, mode="clip")
            wanted = draws < np.maximum(self._share(number), more)
            wanted[0] |= piece.source.start == 0
            places.append(np.flatnonzero(wanted))
            parts.append(found.take(places[-1]))
        return places, joined(parts)
