"""The links of the graph that stay inside a set of rows, and the components that they form."""

from dataclasses import dataclass

import numpy as np

from stratascan.core.arrays import Bools, Floats, Ints
from stratascan.core.threads import map_blocks
from stratascan.core.union_find import flatten, join_pairs
from stratascan.neighbors import KNNGraph

_ROWS_PER_TASK = 1 << 14


@dataclass(frozen=True, eq=False)
class Links:
    """Directed links among ``size`` members, which are named by their position in the set."""

    size: int
    source: Ints
    target: Ints
    length: Floats

    def components(self) -> Ints:
        """For each member, the first member of its component, ignoring direction."""
        parent = np.arange(self.size)
        join_pairs(parent, self.source, self.target)
        return flatten(parent)

    def among(self, kept: Bools) -> Links:
        """The links between the kept members, which are numbered anew."""
        position = np.cumsum(kept, dtype=np.int32) - 1
        inside = kept[self.source] & kept[self.target]
        ends = position[self.source[inside]], position[self.target[inside]]
        return Links(int(kept.sum()), *ends, self.length[inside])


def inner_links(graph: KNNGraph, members: Ints, slots: slice, radii: Floats | None = None) -> Links:
    """Links in the given neighbour slots, no longer than the source's radius if there are radii."""
    position = np.full(graph.n_samples, -1, np.int32)
    position[members] = np.arange(len(members))

    def block(start: int, stop: int) -> tuple[Ints, Ints, Floats]:
        rows = members[start:stop]
        target, length = position[graph.indices[rows, slots]], graph.distances[rows, slots]
        inside = target >= 0
        if radii is not None:
            inside &= length <= radii[rows, None]
        return position[rows].repeat(inside.sum(axis=1)), target[inside], length[inside]

    columns = zip(*map_blocks(block, len(members), _ROWS_PER_TASK, threads=1), strict=True)
    return Links(len(members), *map(np.concatenate, columns))
