"""Choosing the order of the Gamma mixture, and reading strata and background off it."""

from dataclasses import dataclass
from time import perf_counter
from typing import Any

import numpy as np

from stratascan.article.gamma_mixture import Mixture, MixtureFitter
from stratascan.article.shells import shell_volumes
from stratascan.core.arrays import TINY, Floats, Ints
from stratascan.core.errors import InputError
from stratascan.neighbors import KNNGraph

_EXPANSION = 4  # Orders added when the best one is at the edge of the search.
_AMBIGUOUS_ORDER = 12


@dataclass(frozen=True)
class GammaMDLConfig:
    """Settings of the article's density model.

    Parameters
    ----------
    ranks
        The neighbours at which the four shells end.
    max_components
        Mixtures of 1 to this many components are tried first.
    adaptive_components, hard_max_components
        Whether to try more while the best is among the largest tried, and up to how many.
    confirm_ambiguous_model
        Whether to refit a doubtful choice from cold starts, at a tenth of the ``tolerance``.
    max_iter, tolerance
        EM stops after so many rounds, or at this relative change of the log likelihood.
    random_state
        Seeds the second start of a refit.

    Examples
    --------
    >>> from stratascan import StrataSCAN
    >>> from stratascan.datasets import make_dataset
    >>> X, _ = make_dataset("moons_2d", n=1000, seed=0)
    >>> config = GammaMDLConfig(max_components=3, adaptive_components=False)
    >>> model = StrataSCAN(extraction="article", gamma_config=config).fit(X)
    >>> model.profile_["mdl_gamma_candidate_components"]
    [1, 2, 3]
    """

    ranks: tuple[int, ...] = (4, 8, 16, 32)
    max_components: int = 8
    hard_max_components: int = 24
    adaptive_components: bool = True
    confirm_ambiguous_model: bool = True
    max_iter: int = 300
    tolerance: float = 1e-4
    random_state: int = 42

    def __post_init__(self) -> None:
        ranks = np.asarray(self.ranks)
        if ranks.shape != (4,) or ranks.dtype.kind != "i" or np.diff(ranks, prepend=0).min() < 1:
            raise InputError(f"ranks must be four increasing positive integers, not {self.ranks}.")
        object.__setattr__(self, "ranks", tuple(ranks.tolist()))
        if not 1 <= self.max_components <= self.hard_max_components <= 200:
            raise InputError("Choose 1 <= max_components <= hard_max_components <= 200.")
        if not (self.max_iter >= 1 and self.tolerance >= 0):
            raise InputError("max_iter must be at least 1, and tolerance at least 0.")


@dataclass(frozen=True, eq=False)
class GammaStratification:
    """Each row's group: the signal strata from the densest, 0, then the background."""

    groups: Ints
    background_probability: Floats
    background_group: int
    bic: float
    timings: dict[str, float]
    diagnostics: dict[str, Any]

    @property
    def supported_groups(self) -> Ints:
        return np.arange(self.background_group)

    @property
    def selected_components(self) -> int:
        return self.background_group + 1

    def evidence(self) -> Floats:
        """The log odds of each row against being background."""
        chance = np.clip(self.background_probability.astype(np.float64), 2.0**-52, 1 - 2.0**-52)
        return np.log((1 - chance) / chance)


@dataclass(frozen=True)
class _Candidate:
    mixture: Mixture
    signal: int  # Bases before the largest gap in rate.
    bic: float
    icl: float


@dataclass(frozen=True)
class _Search:
    fitter: MixtureFitter
    config: GammaMDLConfig

    def candidate(self, starts: list[Floats], tolerance: float) -> _Candidate:
        fits = (self.fitter.fit(sums, tolerance, self.config.max_iter) for sums in starts)
        mixture, log_likelihood = max(fits, key=lambda fit: fit[1])
        gaps = -np.diff(np.log(mixture.inner_rates))
        signal = int(gaps.argmax()) + 1 if len(gaps) else 0

        def entropy(z: Floats, _: slice) -> float:
            z[signal] = z[signal:].sum(axis=0)
            merged = z[: signal + 1]
            return -float(np.vdot(merged, np.log(np.maximum(merged, TINY))))

        bic = (3 * mixture.order - 1) * np.log(len(self.fitter.shells.rows)) - 2 * log_likelihood
        icl = bic + 2 * sum(self.fitter.map_responsibilities(mixture, entropy))
        return _Candidate(mixture, signal, float(bic), float(icl))

    def cold(self, order: int, starts: int) -> _Candidate:
        seeds = [None, *(self.config.random_state + extra for extra in range(1, starts))]
        sums = [self.fitter.cold_start(order, seed) for seed in seeds]
        return self.candidate(sums, self.config.tolerance / 10)

    def orders(self, cold_starts: int = 0) -> list[_Candidate]:
        """Fit orders 1, 2, ..., each split from the one before unless cold starts are asked for."""
        config, tried = self.config, list[_Candidate]()
        limit = config.max_components
        while len(tried) < limit:
            if cold_starts:
                tried.append(self.cold(len(tried) + 1, cold_starts))
            else:
                fitter = self.fitter
                sums = fitter.split_start(tried[-1].mixture) if tried else fitter.cold_start(1)
                tried.append(self.candidate([sums], config.tolerance))
            at_edge = len(tried) == limit and _best(tried).mixture.order >= limit - 1
            if at_edge and config.adaptive_components:
                limit = min(limit + _EXPANSION, config.hard_max_components)
        return tried

    def confirmation(self, tried: list[_Candidate]) -> list[_Candidate]:
        """The fits that replace an ambiguous search; none if it is not ambiguous."""
        best, most = _best(tried), self.config.hard_max_components
        order = best.mixture.order
        if not self.config.confirm_ambiguous_model or order < _AMBIGUOUS_ORDER:
            return []
        profiles = np.column_stack([best.mixture.mu, best.mixture.slopes])[: best.signal]
        if (np.abs(profiles[:, None] - profiles) <= 1e-8).all(axis=2).sum(axis=1).max() >= 3:
            return [self.cold(near, 1) for near in range(order - 1, min(order + 1, most) + 1)]
        if order < len(tried) - 1 and (best.signal <= 1 or order >= most - 2):
            return self.orders(cold_starts=2 if best.signal <= 1 else 1)
        return []


def _best(tried: list[_Candidate]) -> _Candidate:
    return min(tried, key=lambda candidate: candidate.icl)


def stratify(
    graph: KNNGraph, dimension: float, config: GammaMDLConfig, threads: int
) -> GammaStratification:
    """Fit the mixture of least ICL, and give each row the group of its likeliest basis."""
    started = perf_counter()
    fitter = MixtureFitter(shell_volumes(graph.distances, dimension, config.ranks), threads)
    search = _Search(fitter, config)
    first = search.orders()
    refitted = search.confirmation(first)
    tried = refitted or first
    best = _best(tried)
    mixture, signal = best.mixture, best.signal

    groups, background = np.empty(graph.n_samples, np.int32), np.empty(graph.n_samples, np.float32)

    def assign(z: Floats, points: slice) -> None:
        groups[fitter.shells.rows[points]] = np.minimum(z.argmax(axis=0), signal)
        background[fitter.shells.rows[points]] = z[signal:].sum(axis=0)

    fitter.map_responsibilities(mixture, assign)
    diagnostics = {
        "selected_components": mixture.order,
        "signal_components": signal,
        "background_group": signal,
        "background_fraction": float(np.mean(groups == signal)),
        "candidate_components": [candidate.mixture.order for candidate in tried],
        "candidate_scores": [candidate.icl for candidate in tried],
        "search_hit_hard_max": mixture.order >= config.hard_max_components - 1,
        **{name: values.tolist() for name, values in vars(mixture).items()},
    }
    if refitted:
        diagnostics["ambiguity_confirmation"] = {"first_choice": _best(first).mixture.order}
    timings = {"mixture_seconds": perf_counter() - started}
    return GammaStratification(groups, background, signal, best.bic, timings, diagnostics)
