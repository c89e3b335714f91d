"""Aligning batches: cluster each alone, match the populations, and move them onto each other."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from stratascan.analysis.preparation.gaps import row_uniforms
from stratascan.analysis.study.groups import followed_groups
from stratascan.analysis.study.matching import Batch, match_populations, unmatched
from stratascan.analysis.study.resemblance import faint_column, ranges
from stratascan.analysis.study.warp import Warp, fit_warp
from stratascan.core.arrays import Floats, Ints
from stratascan.core.threads import map_blocks, serial_libraries
from stratascan.neighbors import NeighborIndex
from stratascan.valleys.model import ValleyModel

_FEWEST_ROWS, _MOST_ROWS = 2_000, 10_000  # Of a batch, that are clustered.
_SHARE = 1 / 6  # Of the study's rows, so that aligning is quicker than the fit.
_FEWEST_OF_A_SAMPLE = 300  # To tell which batch it is in.
_BLOCK_ROWS = 16_384
_NEIGHBOURS = 10


@dataclass(frozen=True)
class Move:
    """How one batch is aligned, and what was found on the way."""

    warp: Warp | None
    """None if the batch is in place already, or shares no population."""
    onto: str | None
    """The reference batch, or None for the rows of a saved model."""
    shared: int
    """How many of its populations the reference has too."""
    own_share: float
    """The share of its rows in populations that the reference lacks."""
    faint_column: int | None = None
    """One that spans under half of what it does in the other batches."""

    def apply(self, rows: Floats, threads: int = 1) -> Floats:
        """Any prepared rows of the batch, in their aligned places. Missing values stay missing."""
        if (warp := self.warp) is None:
            return rows
        moved = np.empty(rows.shape)

        def fill(start: int, stop: int) -> None:
            with np.errstate(invalid="ignore"):
                moved[start:stop] = warp.apply(rows[start:stop].astype(np.float64))

        with serial_libraries():
            map_blocks(fill, len(rows), _BLOCK_ROWS, threads)
        return moved


Alignment = dict[str, Move]
"""By batch. A reference batch is moved onto itself, by no warp."""


def align_batches(batches: Mapping[str, Floats], threads: int = 1) -> Alignment:
    """Align the prepared rows of each batch to those of the most typical one."""
    rows = _SHARE * sum(map(len, batches.values())) / len(batches)
    size = int(np.clip(rows, _FEWEST_ROWS, _MOST_ROWS))
    clustered = {name: _clustered(batches[name], size, threads) for name in sorted(batches)}
    faint = _faint_columns(clustered)
    # A reference whose stain has failed would take that marker from all batches.
    onto = _typical(
        {name: own for name, own in clustered.items() if faint[name] is None} or clustered
    )
    reference, alignment = clustered.pop(onto), {onto: Move(None, onto, 0, 0.0)}
    for name, batch in clustered.items():
        alignment[name], own = _move(batch, reference, onto)
        for rows_of_one in own:  # A later batch may share what the reference lacks.
            moved = alignment[name].apply(batch.rows[rows_of_one])
            labels = np.full(len(moved), len(reference.members), np.int32)
            reference = Batch(np.vstack([reference.rows, moved]), np.r_[reference.labels, labels])
    return {name: replace(move, faint_column=faint[name]) for name, move in alignment.items()}


def align_to_model(batches: Mapping[str, Floats], fitted: Floats, threads: int = 1) -> Alignment:
    """Align the prepared rows of each batch to some of the rows that a model was fitted on."""
    reference = _clustered(fitted, _MOST_ROWS, threads)
    return {
        name: _move(_clustered(rows, len(reference.rows), threads), reference, None)[0]
        for name, rows in batches.items()
    }


def guess_batches(samples: Sequence[Floats], threads: int = 1) -> list[list[int]]:
    """The samples in the groups that their clusters follow when they are pooled as they are.
    One with too few rows to tell goes with the largest group."""
    size = max(2 * _MOST_ROWS // len(samples), _FEWEST_OF_A_SAMPLE)
    parts, groups = [even_sample(rows, size) for rows in samples], []
    if sum(map(bool, map(len, parts))) > 1:
        labels = _clusters(np.vstack(parts), threads)
        counts = np.zeros((len(parts), labels.max() + 2), np.int64)
        np.add.at(counts, (np.repeat(range(len(parts)), list(map(len, parts))), labels), 1)
        groups = sorted(followed_groups(counts), key=len, reverse=True)[1:]
    return [sorted(set(range(len(samples))).difference(*groups)), *groups]


def even_sample(rows: Floats, size: int) -> Floats:
    """At most ``size`` of the complete rows, in a random order that their own does not change."""

    def draw(start: int, stop: int) -> Floats:
        block = rows[start:stop]
        return np.where(np.isfinite(block).all(axis=1), row_uniforms(block, 1)[:, 0], np.inf)

    draws = np.concatenate(map_blocks(draw, len(rows), _BLOCK_ROWS, 1))
    first = np.argpartition(draws, min(size, len(draws)) - 1)[:size]
    first = first[np.argsort(draws[first])]
    return rows[first[np.isfinite(draws[first])]]


def _clustered(rows: Floats, size: int, threads: int) -> Batch:
    rows = even_sample(rows, size).astype(np.float64)
    return Batch(rows, _clusters(rows, threads))


def _clusters(rows: Floats, threads: int) -> Ints:
    return ValleyModel(n_jobs=threads).fit(pd.DataFrame(rows)).labels_.astype(np.int32)


def _faint_columns(batches: Mapping[str, Batch]) -> dict[str, int | None]:
    usual = np.array([ranges(batch.rows) for batch in batches.values()])
    return {
        name: faint_column(batch.rows, np.median(np.delete(usual, place, axis=0), axis=0))
        for place, (name, batch) in enumerate(batches.items())
    }


def _typical(batches: Mapping[str, Batch]) -> str:
    """The batch of middling blur, among those that are not small. Of two, the more blurred: to
    sharpen a batch would be to invent detail."""
    enough = max(len(batch.rows) for batch in batches.values()) / 2
    names = [name for name, batch in batches.items() if len(batch.rows) >= enough]
    size = min(_FEWEST_ROWS, *(len(batches[name].rows) for name in names))
    return sorted(names, key=lambda name: _blur(batches[name].rows[:size]))[len(names) // 2]


def _blur(rows: Floats) -> float:
    """How far a typical row is from its neighbours. The width of the clusters would hang on how
    finely the batch happened to be cut."""
    index = NeighborIndex(rows, n_jobs=1)
    near = index.query(rows, min(_NEIGHBOURS, len(index.points)))
    return float(np.median(near.distances[:, -1])) * index.scale


def _move(batch: Batch, reference: Batch, onto: str | None) -> tuple[Move, list[Ints]]:
    """The batch's move, and the rows of each population that is its own."""
    with serial_libraries():
        matches = match_populations(batch, reference)
        warp, own = fit_warp(batch, reference, matches), unmatched(batch, matches)
    share = sum(map(len, own)) / len(batch.rows)
    return Move(warp, onto, len(batch.members) - len(own), share), own
