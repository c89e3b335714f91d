"""The names that a user gives to clusters. Clusters of one name are one population."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np

from stratascan.analysis.study.records import read_records, spelt_alike
from stratascan.core.arrays import BACKGROUND, Ints
from stratascan.core.errors import InputError
from stratascan.core.text import quoted
from stratascan.io.table import listing

_HEADINGS = {
    "cluster": ("old_cluster", "original_cluster", "cluster_id"),
    "name": ("new_cluster", "population", "cell_type", "label", "annotation"),
}
_BACKGROUND_NAME = "background"


@dataclass(frozen=True)
class Naming:
    """Names, by the numbers that the fit gave. A population takes the least number in it."""

    names: dict[int, str] = field(default_factory=dict)

    @cached_property
    def numbers(self) -> dict[int, int]:
        """For each named cluster, the number of its population."""
        first = {_BACKGROUND_NAME: BACKGROUND}
        ordered = sorted(self.names.items())
        return {cluster: first.setdefault(name.casefold(), cluster) for cluster, name in ordered}

    @property
    def merges(self) -> dict[int, int]:
        """Those of the ``numbers`` that change."""
        return {cluster: number for cluster, number in self.numbers.items() if cluster != number}

    def merged(self, labels: Ints) -> Ints:
        """The population of each of the fit's labels."""
        lookup = np.append(np.arange(max([int(labels.max()), *self.names]) + 1), BACKGROUND)
        lookup[list(self.numbers)] = list(self.numbers.values())
        return lookup.astype(labels.dtype)[labels]

    def name(self, population: int) -> str | None:
        return _BACKGROUND_NAME if population == BACKGROUND else self.names.get(population)

    def title(self, population: int) -> str:
        """The name, or failing that the number."""
        return self.name(population) or str(population)

    def updated(self, names: dict[int, str]) -> Naming:
        """With these names, of which an empty one removes a name. A cluster that they leave out
        goes with the population that it is in."""
        kept = {old: names.get(self.numbers[old], name) for old, name in self.names.items()}
        named = {cluster: name for cluster, name in (kept | names).items() if name}
        order = [*filter(named.get, names), *named]  # The latest spelling wins.
        return Naming(dict(zip(order, spelt_alike([named[n] for n in order]), strict=True)))


def read_names(path: Path, clusters: Collection[int]) -> dict[int, str]:
    """The name that a table gives to each of the ``clusters`` that it lists."""
    names: dict[int, str] = {}
    for record in read_records(path, _HEADINGS, list(_HEADINGS)):
        cell, name = record["cluster"], re.sub("^'(?=[=+@-])", "", record["name"])
        number = re.fullmatch(
            r"(?i)(?:cluster ?)?(-?\d{1,9})(?:[.,]0+)?", cell.replace("\u2212", "-")
        )
        if not (cell or name) or (number and int(number[1]) == BACKGROUND):
            continue  # An edited copy of clusters.csv lists the background too.
        if not number or (cluster := int(number[1])) not in clusters:
            known = listing(list(map(str, sorted(clusters))), 30)
            raise InputError(
                f"{path}: there is no cluster {quoted(cell)}. The clusters are {known}."
            )
        if names.setdefault(cluster, name).casefold() != name.casefold():
            raise InputError(
                f"{path}: cluster {cluster} is named both {quoted(names[cluster])} and "
                f"{quoted(name)}."
            )
    return names
