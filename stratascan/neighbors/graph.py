"""The neighbour graph, and its expansion from unique points to the rows that they stand for."""

from dataclasses import dataclass

import numpy as np

from stratascan.core.arrays import Floats, Ints
from stratascan.core.errors import InputError
from stratascan.core.jit import kernel
from stratascan.core.threads import map_blocks


@dataclass(frozen=True, eq=False)
class KNNGraph:
    """Each sample's ``k`` nearest neighbours, nearest first.

    Parameters
    ----------
    indices, distances
        Both of shape (n_samples, k). They are stored as int32 and float32.

    Examples
    --------
    A graph from another library, for ``StrataSCAN.fit_from_graph``:

    >>> from sklearn.neighbors import NearestNeighbors
    >>> distances, indices = NearestNeighbors(n_neighbors=2).fit([[0], [1], [5]]).kneighbors()
    >>> graph = KNNGraph(indices, distances)
    >>> graph.n_samples, graph.k
    (3, 2)
    """

    indices: Ints
    distances: Floats

    def __post_init__(self) -> None:
        object.__setattr__(self, "indices", np.ascontiguousarray(self.indices, np.int32))
        object.__setattr__(self, "distances", np.ascontiguousarray(self.distances, np.float32))

    @classmethod
    def empty(cls, n_samples: int, k: int) -> KNNGraph:
        """A graph for a search to fill."""
        return cls(np.empty((n_samples, k), np.int32), np.empty((n_samples, k), np.float32))

    @property
    def n_samples(self) -> int:
        return len(self.indices)

    @property
    def k(self) -> int:
        return int(self.indices.shape[1])

    def validate(self) -> None:
        """Raise ``InputError`` unless this is a graph of samples among themselves."""
        indices, distances = self.indices, self.distances
        if indices.ndim != 2 or indices.shape != distances.shape:
            raise InputError(
                "A graph's indices and distances must both have the shape (samples, k), "
                f"not {indices.shape} and {distances.shape}."
            )
        if indices.size == 0:
            return
        if indices.min() < 0 or indices.max() >= self.n_samples:
            raise InputError(f"A graph's indices must lie between 0 and {self.n_samples - 1}.")
        if (indices == np.arange(self.n_samples, dtype=np.int32)[:, None]).any():
            raise InputError("A sample must not be its own neighbour. Drop that column.")
        if not (distances.min() >= 0 and np.isfinite(distances.max())):
            raise InputError("A graph's distances must be finite and not negative.")
        if (distances[:, 1:] < distances[:, :-1]).any():
            raise InputError("Each sample's neighbours must be sorted, nearest first.")


def recall_of(found: KNNGraph, truth: KNNGraph) -> float:
    """The share of neighbours that are no farther than the true k-th, so that ties are hits."""
    return float(np.mean(found.distances <= truth.distances[:, -1:] * np.float32(1 + 1e-6)))


def expand_to_rows(
    graph: KNNGraph, members: Ints, counts: Ints, k: int, scale: float, threads: int
) -> KNNGraph:
    """A graph over rows from one over points; ``members`` lists the rows point by point."""
    starts = np.concatenate(([0], np.cumsum(counts)))
    rows = KNNGraph.empty(len(members), k)
    arrays = graph.indices, graph.distances, members, starts, scale, rows.indices, rows.distances
    map_blocks(lambda start, stop: _expand(start, stop, *arrays), len(counts), 16384, threads)
    return rows


@kernel(_nrt=False)
def _expand(
    start: int,
    stop: int,
    neighbors: Ints,
    lengths: Floats,
    members: Ints,
    starts: Ints,
    scale: float,
    indices: Ints,
    distances: Floats,
) -> None:
    k = indices.shape[1]
    for point in range(start, stop):
        for row in members[starts[point] : starts[point + 1]]:
            filled, slot, source, length = 0, 0, point, 0.0
            while True:
                for member in range(starts[source], starts[source + 1]):
                    if members[member] != row:
                        indices[row, filled] = members[member]
                        distances[row, filled] = length
                        filled += 1
                        if filled == k:
                            break
                if filled == k:
                    break
                source, length = neighbors[point, slot], lengths[point, slot] * scale
                slot += 1
