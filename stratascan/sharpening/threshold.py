"""Scoring a clustering once, and cutting it at any threshold."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from pydantic import FiniteFloat, NonNegativeInt

from stratascan.core.arguments import Count, Share, as_doubles, checked
from stratascan.core.arrays import BACKGROUND, Floats, Ints
from stratascan.core.errors import InputError, suggestion
from stratascan.core.threads import thread_count
from stratascan.sharpening.scores import (
    capped_stranger_ranks,
    medoid_ratios,
    silhouettes,
    stranger_ranks,
)

METHODS = ("silhouette", "medoid", "neighbor")
EXACT_UP_TO = 50_000


@dataclass(frozen=True)
class Sharpening:
    """Sharpened labels, with all that is needed to cut again."""

    labels: Ints
    original_labels: Ints
    scores: Mapping[str, Floats]
    """For each method scored, a value for each row (NaN for ignored noise); higher is sharper."""
    method: str
    cutoff: float
    """Points that score strictly below this became noise."""
    exact: bool
    """False if silhouettes were estimated and neighbour ranks capped."""

    @property
    def removed(self) -> Ints:
        """The rows that were in a cluster and no longer are."""
        return np.flatnonzero(self.labels != self.original_labels)

    def rethreshold(
        self,
        threshold: float = 0.1,
        method: str | None = None,
        *,
        threshold_abs: float | None = None,
    ) -> Sharpening:
        """Cut the original labels again from the stored scores, in linear time.

        Parameters
        ----------
        threshold, threshold_abs
            As for `sharpen`.
        method
            One that `sharpen` scored; by default the one in use.

        Returns
        -------
        Sharpening
            A new result. This one is unchanged.

        Examples
        --------
        >>> result = sharpen([[0], [1], [4], [9], [10]], [0, 0, 0, 1, 1], threshold=0.2)
        >>> result.rethreshold(0).labels.tolist()
        [0, 0, 0, 1, 1]
        """
        method = method_name(method or self.method)
        if method not in self.scores:
            raise InputError(
                f"The {method} score was not computed. Call sharpen with also=[{method!r}]."
            )
        return _cut(self.original_labels, self.scores, self.exact, method, threshold, threshold_abs)


def method_name(name: str) -> str:
    """The method's own name, for singular or plural, American or British spelling."""
    method = name.strip().casefold().removesuffix("s").replace("bour", "bor")
    if method not in METHODS:
        hint = suggestion(name, METHODS) or f" Choose from {', '.join(METHODS)}."
        raise InputError(f"Unknown sharpening method {name!r}.{hint}")
    return method


def _quantile(scores: Floats, share: float) -> float:
    """The linearly interpolated quantile. Unlike NumPy's, it copes with infinite scores."""
    scores = scores[~np.isnan(scores)]
    below, fraction = divmod((len(scores) - 1) * share, 1)
    scores.partition(int(below))
    low = scores[int(below)]
    high = scores[int(below) + 1 :].min() if fraction else low
    return float(low if high == low else low + fraction * (high - low))


@checked
def _cut(
    original: Any,
    scores: Any,
    exact: bool,
    method: str,
    threshold: Share,
    threshold_abs: FiniteFloat | None,
) -> Sharpening:
    cutoff = _quantile(scores[method], threshold) if threshold_abs is None else threshold_abs
    labels = np.where(scores[method] < cutoff, BACKGROUND, original)
    return Sharpening(labels, original, scores, method, cutoff, exact)


def _as_labels(labels: Any, n_rows: int) -> Ints:
    values = np.asarray(labels)
    if values.shape != (n_rows,):
        raise InputError(f"X has {n_rows:,} rows, but the labels have shape {values.shape}.")
    if values.dtype.kind not in "biuf" or not np.isfinite(values).all() or (values % 1).any():
        raise InputError("Labels must be whole numbers, with -1 for noise.")
    return values.astype(np.int64)


@checked
def sharpen(
    X: Any,
    labels: Any,
    threshold: Share = 0.1,
    method: str = "silhouette",
    *,
    threshold_abs: FiniteFloat | None = None,
    also: tuple[str, ...] = (),
    noise: Literal["cluster", "ignore"] = "cluster",
    exact_up_to: NonNegativeInt = EXACT_UP_TO,
    max_rank: Count = 32,
    backend: str = "auto",
    n_jobs: int | None = None,
) -> Sharpening:
    """Move the least clear-cut points of a clustering to -1, as Konopka's ksharp does.

    Parameters
    ----------
    X, labels
        The rows, of shape (n_samples, n_features), and a whole number for each; -1 is noise.
    threshold
        The share of points to cut at. Points tied with the cut-off stay.
    method
        ``"silhouette"``, ``"medoid"`` or ``"neighbor"``. The first two are scored together.
    threshold_abs
        The cut-off itself, in place of ``threshold``.
    also
        Further methods to score, for `Sharpening.rethreshold`.
    noise
        Points already at -1 are scored as one more ``"cluster"`` and use up part of the share,
        or are left out of everything (``"ignore"``).
    exact_up_to, max_rank, backend
        Above ``exact_up_to`` points, silhouettes are estimated from a sample of each cluster, and
        ranks are read off the ``max_rank`` nearest neighbours that ``backend`` finds.
    n_jobs
        Threads; all usable cores by default.

    Returns
    -------
    Sharpening
        The new ``labels``, the ``removed`` rows, and every row's ``scores``.

    Examples
    --------
    >>> X, labels = [[0], [1], [4], [9], [10]], [0, 0, 0, 1, 1]
    >>> sharpen(X, labels, threshold=0.2).labels.tolist()
    [0, 0, -1, 1, 1]
    """
    wanted = [method_name(name) for name in (method, *also)]
    X, threads = as_doubles(X), thread_count(n_jobs)
    original = _as_labels(labels, len(X))
    scored = original != BACKGROUND if noise == "ignore" else np.ones(len(X), bool)
    clusters, codes = np.unique(original[scored], return_inverse=True)
    if len(clusters) < (1 if set(wanted) == {"neighbor"} else 2):
        raise InputError(
            f"Sharpening compares clusters, but the labels hold {len(clusters)}"
            f"{' apart from noise' if noise == 'ignore' else ''}."
        )
    points = X if scored.all() else X[scored]
    exact = len(points) <= exact_up_to
    found = {}
    if set(wanted) != {"neighbor"}:
        found["silhouette"] = silhouettes(points, codes, exact, threads)
        found["medoid"] = medoid_ratios(points, codes, found["silhouette"], threads)
    if "neighbor" in wanted and exact:
        found["neighbor"] = stranger_ranks(points, codes, threads)
    elif "neighbor" in wanted:
        found["neighbor"] = capped_stranger_ranks(points, codes, max_rank, backend, threads)
    scores = {name: np.full(len(X), np.nan) for name in found}
    for name, values in found.items():
        scores[name][scored] = values
    return _cut(original, scores, exact, wanted[0], threshold, threshold_abs)
