"""The scores of one clustering. docs/scoring.md defines each of them."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from math import isnan, nan
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from stratascan.core.arrays import BACKGROUND, Array, Ints
from stratascan.core.errors import InputError
from stratascan.scoring.agreement import adjusted_information, adjusted_rand, pair_count
from stratascan.scoring.overlap import Overlap, best_matching, overlap

DISCOVERY_PURITY = 0.9
DISCOVERY_COVERAGE = 0.1
FRAGMENT_SHARE = 0.05


@dataclass(frozen=True)
class TargetScore:
    """One target (a true group) and the cluster matched to it.

    Attributes
    ----------
    target, size : int
        The target's label, and its number of rows.
    cluster : int
        The matched cluster's label, or -1 if there is none.
    purity, coverage, f1 : float
        Precision, recall and F1 of that cluster; 0 if there is none.
    discovered : bool
        Whether purity is at least 0.9 and coverage at least 0.1.
    """

    target: int
    size: int
    cluster: int
    purity: float
    coverage: float
    f1: float
    discovered: bool


@dataclass(frozen=True, kw_only=True)
class Scores:
    """The scores of one clustering. docs/scoring.md defines each field.

    A score that the truth cannot support is NaN, such as ``ari`` with a single target.
    """

    target_f1: float = nan
    discovery_rate: float = nan
    background_f1: float
    ari: float = nan
    n_clusters: int
    n_targets: int
    purity: float = nan
    coverage: float = nan
    weighted_f1: float = nan
    weighted_purity: float = nan
    weighted_coverage: float = nan
    weighted_discovery_rate: float = nan
    noise_aware_f1: float = nan
    ami: float = nan
    pairwise_f1: float = nan
    pairwise_precision: float = nan
    pairwise_recall: float = nan
    noise_loss: float = nan
    mean_fragments: float = nan
    clusters_per_target: float = nan
    extra_fragments: int
    merged_clusters: int
    unmatched_clusters: int
    background_only_clusters: int
    background_majority_clusters: int
    targets_f1_080: int
    targets_f1_090: int
    targets: tuple[TargetScore, ...] = field(repr=False)

    def as_row(self) -> dict[str, float | int | None]:
        """Every score but ``targets``, with None for NaN, as JSON and Parquet want them."""
        values = {f.name: getattr(self, f.name) for f in fields(self) if f.name != "targets"}
        return {name: None if isnan(value) else value for name, value in values.items()}


def score(
    truth: ArrayLike, labels: ArrayLike, *, unlabelled: str = "count", need_targets: bool = True
) -> Scores:
    """Match clusters to true groups (targets) one to one, and score the result.

    Parameters
    ----------
    truth : array-like of shape (n_samples,)
        The true group of each row as an integer, with -1 for background.
    labels : array-like of shape (n_samples,)
        The cluster of each row as an integer, with -1 for unassigned.
    unlabelled : {"count", "drop"}, default="count"
        Whether rows whose truth is -1 count against a cluster's purity, or are left out.
    need_targets : bool, default=True
        Whether a truth that is all -1 is an error.

    Returns
    -------
    Scores
        Every score, and a row for each target. A score that is undefined for this truth is NaN.

    Raises
    ------
    InputError
        If the two differ in length, or hold anything but integers of -1 or more.

    Examples
    --------
    >>> from stratascan import score
    >>> scores = score([0, 0, 0, 1, 1, -1], [5, 5, -1, 2, 2, -1])
    >>> scores.target_f1, scores.n_clusters
    (0.9, 2)
    >>> score([0, 0, 1, 1], [0, 0, 1, 1]).background_f1  # The truth has no background.
    nan
    """
    if unlabelled not in ("count", "drop"):
        raise InputError(f"unlabelled must be 'count' or 'drop', not {unlabelled!r}.")
    true, found = _as_labels(truth, "The truth"), _as_labels(labels, "The labels")
    if len(true) != len(found):
        raise InputError(f"The truth has {len(true):,} rows but the labels have {len(found):,}.")
    table = overlap(true, found)
    if need_targets and not len(table.target_sizes):
        raise InputError("The truth has no targets: every row of it is -1 (background).")
    if unlabelled == "drop":
        table, background_f1 = table.without_background(), nan
    else:
        either = np.count_nonzero(true == BACKGROUND) + np.count_nonzero(found == BACKGROUND)
        background_f1 = _ratio(2 * table.agreed_background, int(either))

    matched = best_matching(table)
    fragment = table.shared >= np.ceil(FRAGMENT_SHARE * table.target_sizes)[table.target]
    fragments = np.bincount(table.target[fragment], minlength=len(table.target_sizes))
    columns = _target_columns(table, matched)
    scores = Scores(
        background_f1=background_f1,
        n_clusters=len(table.cluster_sizes),
        n_targets=len(table.target_sizes),
        extra_fragments=int(np.maximum(fragments - 1, 0).sum()),
        merged_clusters=int(np.sum(np.bincount(table.cluster[fragment]) >= 2)),
        unmatched_clusters=len(table.cluster_sizes) - len(matched),
        background_only_clusters=int(np.sum(table.cluster_signal == 0)),
        background_majority_clusters=int(np.sum(table.cluster_background > table.cluster_signal)),
        targets_f1_080=int(np.sum(columns["f1"] >= 0.8)),
        targets_f1_090=int(np.sum(columns["f1"] >= 0.9)),
        targets=tuple(
            map(TargetScore, *(column.tolist() for column in columns.values()), strict=True)
        ),
        **(_target_scores(table, columns, fragments, background_f1) if len(fragments) else {}),
    )
    undefined = undefined_scores(table.target_sizes.tolist(), len(true))
    return replace(scores, **dict.fromkeys(undefined, nan))  # type: ignore[arg-type]


def undefined_scores(target_sizes: Sequence[int], n_rows: int) -> list[str]:
    """The scores that cannot tell good labels from bad ones for a truth with these targets.

    The labels have no say in this, so that all methods' means cover the same cases.
    """
    names = []
    has_pairs = max(target_sizes, default=0) > 1
    if sum(target_sizes) == n_rows:
        names += ["background_f1", "noise_aware_f1"]
    if len(target_sizes) < 2 or not has_pairs:
        names += ["ari", "ami"]
    if not has_pairs:
        names += ["pairwise_f1", "pairwise_precision", "pairwise_recall"]
    return names


def _as_labels(values: ArrayLike, name: str) -> Ints:
    array = np.asarray(values)
    if array.ndim != 1 or not len(array):
        raise InputError(f"{name} must be a vector with one entry a row, not shape {array.shape}.")
    if array.dtype.kind not in "iuf":
        raise InputError(f"{name} must be integers, not values such as {array[:1].tolist()[0]!r}.")
    with np.errstate(invalid="ignore"):
        whole = array.astype(np.int64, copy=False)
    faulty = (whole != array) | (whole < BACKGROUND)
    if faulty.any():
        row = faulty.argmax()
        raise InputError(f"{name} must be integers of -1 or more, but row {row} is {array[row]}.")
    return whole


def _ratio(part: float, whole: float) -> float:
    return float(part / whole) if whole else 0.0


def _target_columns(table: Overlap, matched: Ints) -> dict[str, Array]:
    """The fields of ``TargetScore``, in order, as one array each."""
    target, cluster = table.target[matched], table.cluster[matched]

    def per_target(values: Array, unmatched: int = 0) -> Array:
        column = np.full(len(table.target_sizes), unmatched, values.dtype)
        column[target] = values
        return column

    purity = per_target(table.shared[matched] / table.cluster_sizes[cluster])
    coverage = per_target(table.shared[matched] / table.target_sizes[target])
    return {
        "target": table.target_labels,
        "size": table.target_sizes,
        "cluster": per_target(table.cluster_labels[cluster], BACKGROUND),
        "purity": purity,
        "coverage": coverage,
        "f1": per_target(table.f1[matched]),
        "discovered": (purity >= DISCOVERY_PURITY) & (coverage >= DISCOVERY_COVERAGE),
    }


def _target_scores(
    table: Overlap, columns: dict[str, Array], fragments: Array, background_f1: float
) -> dict[str, Any]:
    """The scores that exist only if the truth has targets."""
    sizes, f1 = table.target_sizes, columns["f1"].mean()
    both, true, found = map(pair_count, (table.shared, sizes, table.cluster_sizes))
    # On target points alone, with the unassigned ones as one more cluster.
    contingency = (
        np.append(table.shared, table.target_lost),
        sizes,
        np.append(table.cluster_signal, table.target_lost.sum()),
    )
    scores = {
        "target_f1": f1,
        "discovery_rate": columns["discovered"].mean(),
        "ari": adjusted_rand(*contingency),
        "purity": columns["purity"].mean(),
        "coverage": columns["coverage"].mean(),
        "weighted_f1": np.average(columns["f1"], weights=sizes),
        "weighted_purity": np.average(columns["purity"], weights=sizes),
        "weighted_coverage": np.average(columns["coverage"], weights=sizes),
        "weighted_discovery_rate": np.average(columns["discovered"], weights=sizes),
        "noise_aware_f1": _ratio(2 * f1 * background_f1, f1 + background_f1),
        "ami": adjusted_information(*contingency),
        "pairwise_f1": _ratio(2 * both, true + found),
        "pairwise_precision": _ratio(both, found),
        "pairwise_recall": _ratio(both, true),
        "noise_loss": np.mean(table.target_lost / sizes),
        "mean_fragments": fragments.mean(),
        "clusters_per_target": len(table.cluster_sizes) / len(sizes),
    }
    return {name: float(value) for name, value in scores.items()}
