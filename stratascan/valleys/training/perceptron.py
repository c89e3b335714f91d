"""Fitting one rule to examples, by Adam (Kingma and Ba, 2015) on the cross-entropy."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag

from stratascan.core.arrays import Floats, Ints
from stratascan.core.jit import kernel
from stratascan.core.threads import map_blocks, thread_count
from stratascan.neighbors.simd import prefetch
from stratascan.valleys.rules import Rule, Table, chance

Layer = tuple[Floats, Floats]  # Weights and biases.
_BATCH = 512
_RATE = 3e-3
_DECAY = 0.06


class Examples(NamedTuple):
    """Cases from one problem, with a row of features and a row of targets in 0..1 for each."""

    names: tuple[str, ...]
    features: Floats
    targets: Floats
    weight: float  # Of all of them together.

    @classmethod
    def of(
        cls, whole: Mapping[str, float], cases: Table, targets: Floats, weight: float
    ) -> Examples:
        constants = np.tile(list(whole.values()), (len(targets), 1))
        features = np.nan_to_num(np.hstack([constants, cases.values.T])).clip(-99, 99)
        return cls(
            (*whole, *cases.names), features.astype(np.float16), targets.astype(np.float32), weight
        )


def fit_rule(
    parts: Sequence[Examples],
    widths: Sequence[int],
    steps: int,
    seed: int,
    blur: float,
    voters: int = 1,
) -> Rule:
    """The mean of ``voters`` perceptrons, each with hidden layers of these ``widths``.

    Features get noise of ``blur`` times their deviation: real data is never quite the generator's.
    """
    pool = _Pool(parts, np.random.default_rng(seed))
    # A feature that is the same for a whole problem would let the rule learn problems by heart.
    constant = np.all([np.ptp(part.features, axis=0) == 0 for part in parts[:100]], axis=0)
    blurs = np.where(constant, 2.5 * blur, blur)

    def fit(voter: int, _: int) -> list[Layer]:
        return _descend(pool, widths, steps, blurs, np.random.default_rng([seed, voter + 1]))

    first, *middle, last = (
        list(zip(*depth, strict=True))
        for depth in zip(*map_blocks(fit, voters, 1, thread_count(None)), strict=True)
    )
    # A rule maps low..high to -1..1, where these layers take standard scores.
    weights, low, high = np.hstack(first[0]), pool.low, pool.high
    bias = np.hstack(first[1]) + ((low + high) / 2 - pool.mean) / pool.deviation @ weights
    layers = [
        (weights * ((high - low) / 2 / pool.deviation)[:, None], bias),
        *((block_diag(*weights), np.hstack(biases)) for weights, biases in middle),
        (np.vstack(last[0]) / voters, np.mean(last[1], axis=0)),
    ]
    stored = tuple((weights.T.copy(), bias) for weights, bias in layers)
    return Rule(parts[0].names, low, high, stored)


class _Pool:
    """All the examples, to be drawn by weight."""

    def __init__(self, parts: Sequence[Examples], random: np.random.Generator) -> None:
        self.features = np.vstack([part.features for part in parts])
        self.targets = np.vstack([part.targets for part in parts])
        sizes = np.array([len(part.targets) for part in parts])
        self._totals = np.cumsum(np.repeat([part.weight for part in parts] / sizes, sizes))
        sample = self.features[self.draw(random, min(100_000, 20 * sizes.sum()))].astype("f4")
        self.low, high = np.quantile(sample, [1e-4, 1 - 1e-4], axis=0).astype(np.float32)
        self.high = np.maximum(high, self.low + np.float32(0.01))
        self.mean = sample.mean(axis=0)
        self.deviation = sample.std(axis=0) + (self.high - self.low) / 50

    def draw(self, random: np.random.Generator, count: int) -> Ints:
        return np.searchsorted(self._totals, random.random(count) * self._totals[-1])


def _descend(
    pool: _Pool, widths: Sequence[int], steps: int, blurs: Floats, random: np.random.Generator
) -> list[Layer]:
    shape = [pool.features.shape[1], *widths, pool.targets.shape[1]]
    layers: list[Layer] = [
        (random.normal(0, inputs**-0.5, (inputs, outputs)).astype("f4"), np.zeros(outputs, "f4"))
        for inputs, outputs in pairwise(shape)
    ]
    parameters = [values for layer in layers for values in layer]
    moments = [np.zeros((2, values.size), np.float32) for values in parameters]
    # Widening half floats through a table is far quicker than a cast.
    widened = np.arange(1 << 16, dtype=np.uint16).view(np.float16).astype(np.float32)
    noise = random.normal(0, blurs, (16 * _BATCH, shape[0])).astype(np.float32)
    noise -= pool.mean / pool.deviation
    halves, inputs = pool.features.view(np.uint16), np.empty((_BATCH, shape[0]), np.float32)
    for step in range(steps):
        rows, blur = pool.draw(random, _BATCH), noise[random.integers(15 * _BATCH) :]
        _fill_batch(halves, rows, widened, pool.low, pool.high, pool.deviation, blur, inputs)
        rate = np.float32(_RATE * min(1, (step + 1) / 300) * (1 - step / steps))
        slopes = gradients(layers, inputs, pool.targets[rows])
        for values, slope, (first, second) in zip(parameters, slopes, moments, strict=True):
            _adam_step(values.ravel(), slope.ravel(), first, second, rate)
    return layers


@kernel
def _fill_batch(
    halves: Ints,
    rows: Ints,
    widened: Floats,
    low: Floats,
    high: Floats,
    deviation: Floats,
    noise: Floats,
    inputs: Floats,
) -> None:
    for place in range(len(rows)):
        prefetch(halves, rows[min(place + 2, len(rows) - 1)])
        stored, values, added = halves[rows[place]], inputs[place], noise[place]
        for column in range(len(values)):
            values[column] = widened[stored[column]]
        for column in range(len(values)):
            held = min(max(values[column], low[column]), high[column])
            values[column] = held / deviation[column] + added[column]


@kernel
def _adam_step(
    values: Floats, slopes: Floats, first: Floats, second: Floats, rate: np.float32
) -> None:
    for place in range(len(values)):
        # The addend keeps the moments of a dead unit clear of slow denormals.
        slope = slopes[place] + np.float32(1e-12)
        first[place] += np.float32(0.1) * (slope - first[place])
        second[place] += np.float32(0.01) * (slope * slope - second[place])
        pull = first[place] / (np.sqrt(second[place]) + np.float32(1e-7))
        values[place] -= rate * (pull + np.float32(_DECAY) * values[place])


def gradients(layers: Sequence[Layer], inputs: Floats, targets: Floats) -> list[Floats]:
    """Of the mean cross-entropy, for each layer's weights and then its biases."""
    activations = [inputs]
    for weights, bias in layers[:-1]:
        hidden = activations[-1] @ weights
        hidden += bias
        activations.append(np.maximum(hidden, 0, out=hidden))
    weights, bias = layers[-1]
    error = (chance(activations[-1] @ weights + bias) - targets) / len(targets)
    slopes: list[Floats] = []
    for (weights, _), before in zip(layers[::-1], activations[::-1], strict=True):
        slopes += [error.sum(axis=0), before.T @ error]
        if before is not inputs:
            error = error @ weights.T
            error *= before > 0
    return slopes[::-1]
