"""The article's searches, as scikit-learn and FAISS provide them."""

from dataclasses import asdict, dataclass
from numbers import Integral
from typing import Any

import numpy as np

from stratascan.core.arrays import Floats, Ints
from stratascan.core.errors import InputError
from stratascan.core.threads import serial_blas
from stratascan.neighbors.graph import KNNGraph

LIBRARY_BACKENDS = ("kd_tree", "ball_tree", "brute", "faiss_flat", "faiss_hnsw")


@dataclass(frozen=True)
class HNSWConfig:
    """Settings of ``backend="faiss_hnsw"``; the defaults are the article's.

    Parameters
    ----------
    m
        The links of each node of HNSW's graph.
    ef_construction, ef_search
        The candidates kept while building and while searching. More are slower, and miss less.
    query_block_size
        The rows that are searched at a time.

    Examples
    --------
    >>> from stratascan import build_knn_graph
    >>> config = HNSWConfig(ef_search=64)
    >>> graph, _ = build_knn_graph([[0], [1], [5]], k=1, backend="faiss_hnsw", hnsw_config=config)
    >>> graph.indices.ravel().tolist()
    [1, 0, 1]
    """

    m: int = 12
    ef_construction: int = 32
    ef_search: int = 32
    query_block_size: int = 50_000

    def __post_init__(self) -> None:
        for name, value in asdict(self).items():
            least = 2 if name == "m" else 1
            if not isinstance(value, Integral) or value < least:
                raise InputError(f"hnsw_config: {name} must be an integer of at least {least}.")


class LibrarySearch:
    """A library proposes the neighbours; their distances are recomputed by subtraction."""

    def __init__(self, points: Floats, rows: Ints, backend: str, config: HNSWConfig) -> None:
        self.points, self.backend, self.config = points, backend, config
        # The article adds rows in their own order, on which HNSW's graph depends.
        self.added = np.argsort(rows).astype(np.int32)
        self.library: Any = None

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "library": None}

    def search(self, queries: Floats | None, k: int, threads: int) -> KNNGraph:
        """Nearest points to each query, or with ``None`` to each point, itself excluded."""
        own = queries is None
        queries = self.points if queries is None else queries
        graph = KNNGraph.empty(len(queries), k)
        for start in range(0, len(queries), self.config.query_block_size):
            block = slice(start, start + self.config.query_block_size)
            found = self.added[self._propose(queries[block], k + 1 if own else k, threads)]
            lengths = np.empty(found.shape, np.float32)
            for slot, column in enumerate(found.T):
                gaps = self.points[column] - queries[block]
                lengths[:, slot] = np.sqrt(np.einsum("ij,ij->i", gaps, gaps))
            if own:
                lengths[found == np.arange(start, start + len(found))[:, None]] = np.inf
            nearest = np.argsort(lengths, axis=1, kind="stable")[:, :k]
            graph.indices[block] = np.take_along_axis(found, nearest, axis=1)
            graph.distances[block] = np.take_along_axis(lengths, nearest, axis=1)
        return graph

    def _propose(self, queries: Floats, k: int, threads: int) -> Ints:
        if self.backend.startswith("faiss"):
            return self._ask_faiss(queries.astype(np.float32, copy=False), k, threads)
        from sklearn.neighbors import NearestNeighbors

        if self.library is None:
            self.library = NearestNeighbors(algorithm=self.backend).fit(self.points[self.added])
        self.library.set_params(n_jobs=threads)
        with serial_blas:
            return self.library.kneighbors(queries, k, return_distance=False)

    def _ask_faiss(self, queries: Floats, k: int, threads: int) -> Ints:
        import faiss  # Only on request: on macOS its OpenMP can clash with scikit-learn's.

        before = faiss.omp_get_max_threads()
        faiss.omp_set_num_threads(threads)
        try:
            if self.library is None:
                self.library = self._build_faiss(faiss)
            if self.backend == "faiss_flat":
                return self.library.search(queries, k)[1]
            self.library.hnsw.efSearch = max(self.config.ef_search, k - 1)
            found = self.library.search(queries, k)[1]
            short = (found < 0).any(axis=1)  # HNSW ran out of reachable points.
            if short.any():
                found[short] = self.library.storage.search(queries[short], k)[1]
            return found
        finally:
            faiss.omp_set_num_threads(before)

    def _build_faiss(self, faiss: Any) -> Any:
        if self.backend == "faiss_flat":
            library = faiss.IndexFlatL2(self.points.shape[1])
        else:
            library = faiss.IndexHNSWFlat(self.points.shape[1], int(self.config.m))
            library.hnsw.efConstruction = int(self.config.ef_construction)
        library.add(self.points[self.added].astype(np.float32, copy=False))
        return library
