"""A mixture of Gamma distributions over shell volumes, whose rates are power laws of the rank."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from stratascan.article.gamma_kernels import balancing_slopes, sweep
from stratascan.article.shells import Shells
from stratascan.core.arrays import TINY, Floats, Ints
from stratascan.core.threads import map_blocks

# The columns of ``sums``, which has a row for each basis.
_COUNT, _VOLUMES = 0, slice(1, None)
_RATE_LIMIT = 1e14
_POINTS_PER_TASK = 1 << 16
_POINTS_KEPT = 1 << 12  # Points whose responsibilities are in memory at a time.


@dataclass(frozen=True, eq=False)
class Mixture:
    """Bases whose rate in the shell of rank r is exp(mu) * r**slope."""

    weights: Floats
    mu: Floats
    slopes: Floats
    rates: Floats

    @property
    def order(self) -> int:
        return len(self.weights)

    @property
    def inner_rates(self) -> Floats:
        """The rates in the first shell, which measure density."""
        return self.rates[:, 0]

    def densest_first(self) -> Mixture:
        order = np.argsort(self.inner_rates, kind="stable")[::-1]
        return Mixture(self.weights[order], self.mu[order], self.slopes[order], self.rates[order])


@dataclass(frozen=True)
class MixtureFitter:
    """EM on one set of shells.

    No n-by-order matrix is kept: a fit starts from ``sums``, with a row per basis of its count
    and its four weighted volumes, and responsibilities are computed again when they are needed.
    """

    shells: Shells
    threads: int

    def fit(self, sums: Floats, tolerance: float, max_iter: int) -> tuple[Mixture, float]:
        """The fitted mixture and its log likelihood."""
        previous = np.nan
        for _ in range(max_iter):
            mixture = self._maximise(sums)
            sums, log_likelihood = self._expect(mixture)
            if abs(log_likelihood - previous) <= tolerance * (1 + abs(previous)):
                break
            previous = log_likelihood
        return mixture.densest_first(), log_likelihood

    def map_responsibilities[Result](
        self, mixture: Mixture, work: Callable[[Floats, slice], Result]
    ) -> list[Result]:
        """Call ``work(responsibilities, points)`` on consecutive blocks of points."""
        terms = self._terms(mixture)

        def block(start: int, stop: int) -> Result:
            kept = np.empty((mixture.order, stop - start))
            sweep(self.shells.volumes, start, stop, terms, np.zeros_like(terms), kept)
            return work(kept, slice(start, stop))

        return map_blocks(block, len(self.shells.rows), _POINTS_KEPT, self.threads)

    def cold_start(self, order: int, seed: int | None = None) -> Floats:
        """Equal slices by total volume or, given a seed, along a random direction."""
        volumes, n = self.shells.volumes, len(self.shells.rows)
        bases: Ints = np.arange(n) * order // n
        if seed is not None:
            logs = np.log(volumes)
            direction = np.random.default_rng(seed).standard_normal(len(logs))
            projection = (direction / np.maximum(logs.std(axis=1), 1e-12)) @ logs
            bases[np.lexsort((self.shells.rows, projection))] = bases.copy()
        return np.column_stack([np.bincount(bases, row, order) for row in (None, *volumes)])

    def split_start(self, mixture: Mixture) -> Floats:
        """Cut the basis that is widest in log total volume at its weighted median."""
        t, volumes = self.shells.log_totals, self.shells.volumes

        def moments(z: Floats, points: slice) -> Floats:
            return z @ np.vstack([np.ones(z.shape[1]), t[points], t[points] ** 2]).T

        count, first, second = np.sum(self.map_responsibilities(mixture, moments), axis=0).T
        widest = np.argmax(second - first**2 / np.maximum(count, TINY))
        z = np.concatenate(self.map_responsibilities(mixture, lambda z, _: z[widest].copy()))
        cumulative = np.cumsum(z)
        moving = t > t[np.searchsorted(cumulative, cumulative[-1] / 2)]
        if not (z[moving].any() and z[~moving].any()):
            moving = self.shells.rows % 2 == 1
        parts = np.where(moving, 0, z), np.where(moving, z, 0)
        kept, moved = (np.append(part.sum(), volumes @ part) for part in parts)
        sums, _ = self._expect(mixture)
        sums[widest] = kept
        return np.vstack([sums, moved])

    def _terms(self, mixture: Mixture) -> Floats:
        levels = np.log(mixture.weights) + np.log(mixture.rates) @ self.shells.shapes
        return np.column_stack([levels, mixture.rates])

    def _expect(self, mixture: Mixture) -> tuple[Floats, float]:
        terms, nothing = self._terms(mixture), np.empty((0, 0))

        def block(start: int, stop: int) -> tuple[Floats, float]:
            sums = np.zeros_like(terms)
            return sums, sweep(self.shells.volumes, start, stop, terms, sums, nothing)

        blocks = map_blocks(block, len(self.shells.rows), _POINTS_PER_TASK, self.threads)
        sums, log_likelihoods = zip(*blocks, strict=True)
        return np.sum(sums, axis=0), sum(log_likelihoods) + self.shells.base_log_likelihood

    def _maximise(self, sums: Floats) -> Mixture:
        sums = np.maximum(sums, TINY)
        counts, largest = sums[:, _COUNT], sums[:, _VOLUMES].max(axis=1)
        masses = sums[:, _VOLUMES] / largest[:, None]
        log_ranks, last = np.log(self.shells.ranks), self.shells.ranks[-1]
        slopes = balancing_slopes(masses, log_ranks - self.shells.shapes @ log_ranks / last)
        profiles = np.outer(slopes, log_ranks)
        mu = np.log(last * counts) - np.log(largest) - np.log((masses * np.exp(profiles)).sum(1))
        with np.errstate(over="ignore"):
            rates = np.clip(np.exp(mu[:, None] + profiles), 1 / _RATE_LIMIT, _RATE_LIMIT)
        return Mixture(counts / len(self.shells.rows), mu, slopes, rates)
