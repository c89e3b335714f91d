"""The fitted rules: small perceptrons over named features, stored as plain arrays."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from stratascan.core.arrays import Array, Floats, Ints
from stratascan.core.files import atomic_path

SHIPPED = Path(__file__).with_name("rules.npz")


class Table(NamedTuple):
    """Named features: a row of ``values`` for each name, and a column for each case."""

    names: tuple[str, ...]
    values: Floats

    @classmethod
    def of(cls, features: Mapping[str, Array]) -> Table:
        return cls(tuple(features), np.array(list(features.values()), np.float32))

    @classmethod
    def of_all(cls, tables: Sequence[Table]) -> Table:
        """The cases of several tables that have the same features."""
        return cls(tables[0].names, np.hstack([table.values for table in tables]))

    def take(self, cases: Ints) -> Table:
        return Table(self.names, self.values.take(cases, axis=1))

    def join(self, other: Table) -> Table:
        """The features of both, for the same cases."""
        return Table(self.names + other.names, np.vstack((self.values, other.values)))

    def named(self) -> dict[str, Array]:
        return dict(zip(self.names, self.values, strict=True))


@dataclass(frozen=True, eq=False)
class Rule:
    """A perceptron that reads the features of the whole cloud, then those of a case."""

    names: tuple[str, ...]
    low: Floats  # Features are held to the range that was seen in training,
    high: Floats  # and mapped from it to -1..1.
    layers: tuple[tuple[Floats, Floats], ...]  # Weights and biases.

    def __call__(self, whole: Mapping[str, float], cases: Table) -> Floats:
        """A row of logits for each thing that the rule foretells."""
        if (*whole, *cases.names) != self.names:
            raise RuntimeError("The rules were fitted to other features. Run `make train`.")
        count = len(whole)
        (weights, bias), *later = self.layers
        constant = self._scaled(np.array(list(whole.values()), np.float32)[:, None], slice(count))
        hidden: Floats = weights[:, count:] @ self._scaled(cases.values, slice(count, None))
        hidden += weights[:, :count] @ constant + bias[:, None]
        for weights, bias in later:
            hidden = weights @ np.maximum(hidden, 0, out=hidden)
            hidden += bias[:, None]
        return hidden

    def as_stored(self) -> Rule:
        """With the half floats that a file keeps: a rounding can change the order of merges."""
        layers = tuple((_rounded(weights), _rounded(bias)) for weights, bias in self.layers)
        return replace(self, layers=layers)

    def _scaled(self, values: Floats, features: slice) -> Floats:
        low, high = self.low[features, None], self.high[features, None]
        scaled = np.fmax(values, low)
        np.minimum(scaled, high, out=scaled)
        scaled -= (low + high) / 2
        scaled *= 2 / (high - low)
        return scaled


@dataclass(frozen=True)
class Rules:
    """docs/method.md says what each one foretells."""

    merge: Rule
    node: Rule
    context: Rule
    member: Rule
    confidence: Rule

    def save(self, path: Path) -> None:
        arrays: dict[str, Array] = {}
        for name, rule in vars(self).items():
            arrays |= {f"{name}.{part}": getattr(rule, part) for part in ("names", "low", "high")}
            for depth, (weights, bias) in enumerate(rule.layers):
                arrays[f"{name}.layer{depth}"] = np.column_stack([weights, bias]).astype(np.float16)
        with atomic_path(path) as temporary, temporary.open("wb") as file:
            np.savez_compressed(file, allow_pickle=False, **arrays)


@cache
def load_rules(path: Path = SHIPPED) -> Rules:
    with np.load(path) as arrays:

        def read(name: str) -> Rule:
            keys = sorted(key for key in arrays if key.startswith(f"{name}.layer"))
            stored = [arrays[key].astype(np.float32) for key in keys]
            layers = tuple((layer[:, :-1].copy(), layer[:, -1].copy()) for layer in stored)
            return Rule(
                tuple(arrays[f"{name}.names"].tolist()),
                arrays[f"{name}.low"],
                arrays[f"{name}.high"],
                layers,
            )

        return Rules(*(read(field.name) for field in fields(Rules)))


def _rounded(values: Floats) -> Floats:
    return values.astype(np.float16).astype(np.float32)


def chance(logits: Floats) -> Floats:
    return 0.5 + 0.5 * np.tanh(logits / 2)
