"""The neighbour index: prepares the points, picks a search, and answers for rows."""

from dataclasses import fields
from functools import cached_property
from numbers import Integral
from time import perf_counter
from typing import Any

import numpy as np

from stratascan.core.arrays import Floats
from stratascan.core.errors import InputError, suggestion
from stratascan.core.memory import require_memory
from stratascan.core.threads import thread_count
from stratascan.core.validation import as_points
from stratascan.neighbors.approximate.cells import Cells, Settled, build_cells
from stratascan.neighbors.coordinates import Frame, sort_copies
from stratascan.neighbors.graph import KNNGraph, expand_to_rows, recall_of
from stratascan.neighbors.libraries import LIBRARY_BACKENDS, HNSWConfig, LibrarySearch
from stratascan.neighbors.ordering import WIDE, gather, reorder, sort_by, spread_over
from stratascan.neighbors.scan import Queries, Store
from stratascan.neighbors.tree import Tree, build_tree

BACKENDS = ("auto", "exact", "cells", *LIBRARY_BACKENDS)
_QUERY_VALUES = 1 << 24  # Coordinates and neighbours of outside rows that are held at once.


class NeighborIndex:
    """Euclidean nearest neighbours among the unique rows of ``X``, which are called points.

    Results depend on neither the thread count nor, but for ``"faiss_hnsw"`` and the libraries'
    ties, the order of the rows.

    Parameters
    ----------
    X
        The rows, of shape (n_samples, n_features).
    backend
        ``"auto"`` takes ``"exact"`` (a k-d tree) where that is quick, and otherwise the
        approximate ``"cells"``. The rest of ``BACKENDS`` are the article's library searches.
    n_jobs
        Threads; all usable cores by default.
    hnsw_config
        An ``HNSWConfig`` or a dict of its fields, for ``"faiss_hnsw"``.
    reserve
        Bytes per row that the caller will need, counted in the check on memory.

    Attributes
    ----------
    points
        The unique rows in *index units*, ``(row - centre) / scale``, with nearby points mostly
        adjacent. They are float32, unless that would blur tight groups that lie far apart.
    counts, rows
        Each point's number of rows, and its first row.
    inverse
        Each row's point.
    backend
        The search in use.
    has_quick_queries
        Whether ``query`` is approximate if it is given ``settled``.
    recall
        The share of true neighbours that an audit of the latest ``point_graph`` or ``graph``
        found among the denser points; 1 for an exact search.

    Examples
    --------
    >>> index = NeighborIndex([[0.0], [1.0], [1.0], [5.0]])
    >>> index.graph(1).distances.ravel().tolist()
    [1.0, 0.0, 0.0, 4.0]
    >>> found = index.query([[4.5]], 1)
    >>> index.rows[found.indices].item(), (found.distances * index.scale).item()
    (3, 0.5)
    """

    def __init__(
        self,
        X: Any,
        *,
        backend: str = "auto",
        n_jobs: int | None = None,
        hnsw_config: HNSWConfig | dict[str, int] | None = None,
        reserve: int = 0,
    ) -> None:
        config = _checked_config(backend, hnsw_config)
        self.n_jobs, threads = n_jobs, thread_count(n_jobs)
        X = as_points(X, threads=threads)
        each = X.shape[1] * (8 if X.shape[1] < WIDE else 5)  # The points, and their tiles or codes.
        require_memory(len(X) * (each + 40 + reserve), f"{len(X):,} rows")
        self._frame = Frame.fit(X, threads)
        self.centre, self.scale = self._frame.centre, self._frame.scale

        points = self._frame.project(X, threads)
        by_point, fresh = sort_copies(points, self._frame, threads)
        rows = by_point[fresh]

        shape = len(rows), len(self._frame.varying)
        self.backend = _fastest(*shape) if backend == "auto" else backend
        self.has_quick_queries = self.backend == "cells" or (backend == "auto" and _is_slow(*shape))
        self.partition: Tree | Cells
        if self.backend == "cells":
            self.partition, self.rows = build_cells(points, rows, threads)
            self.points = reorder(points, self.rows, threads)
        else:
            self.points = reorder(points, rows, threads)
            self.partition, order = build_tree(self.points, threads)
            self.rows = gather(rows, order, threads)

        self.inverse = np.empty(len(X), np.int32)
        self.inverse[self.rows] = np.arange(len(rows), dtype=np.int32)
        self.counts = np.ones(len(rows), np.int32)
        if len(rows) < len(X):
            self.inverse[by_point] = self.inverse[rows][np.cumsum(fresh, dtype=np.int32) - 1]
            self.counts[:] = np.bincount(self.inverse)
        self.recall = 1.0
        self._library = None
        if backend in LIBRARY_BACKENDS:
            self._library = LibrarySearch(self.points, self.rows, backend, config)

    def __getstate__(self) -> dict[str, Any]:
        rebuilt = "_query_store", "_by_cells"
        return {name: value for name, value in vars(self).items() if name not in rebuilt}

    def project(self, X: Any) -> Floats:
        """Rows in the coordinates of ``points``."""
        return self._frame.project(self._outside(X), thread_count(self.n_jobs))

    def point_graph(self, k: int, *, quick: bool = False) -> KNNGraph:
        """Each point's ``k`` nearest other points.

        If ``quick``, ``"cells"`` scans only as many cells as the default clustering needs.

        Returns
        -------
        KNNGraph
            Of shape (points, k): positions in ``points``, and distances in index units.
        """
        count, threads = len(self.points), thread_count(self.n_jobs)
        _check_k(k, 0, count - 1, f"X has {count:,} distinct rows")
        if k == 0:
            return KNNGraph.empty(count, 0)
        coded = isinstance(self.partition, Cells) and self.points.shape[1] >= WIDE
        stored = self.points.size if coded else self.points.nbytes
        require_memory(8 * count * k + stored, f"{k} neighbours of {count:,} points")
        store = self.partition.store(self.points, threads)
        if self._library is None:
            graph = self._search(store, self._own(), k, quick)
            if isinstance(self.partition, Cells):
                self.recall = self.partition.efforts[k, quick].recall
            return graph
        graph = self._library.search(None, k, threads)
        if self.backend == "faiss_hnsw":
            sample = spread_over(count, 512)
            denser = np.sort(sample[np.argsort(graph.distances[sample, -1])[:256]])
            truth = self._search(store, self._own().take(denser), k, quick)
            self.recall = recall_of(KNNGraph(graph.indices[denser], graph.distances[denser]), truth)
        return graph

    def graph(self, k: int) -> KNNGraph:
        """Each row's ``k`` nearest other rows. Copies are neighbours at distance 0.

        Returns
        -------
        KNNGraph
            Of shape (n_samples, k): row numbers, and distances in the units of ``X``.
        """
        count = len(self.inverse)
        _check_k(k, 1, count - 1, f"X has {count:,} rows")
        require_memory(8 * k * (count + len(self.points)), f"{k} neighbours of {count:,} rows")
        return self.over_rows(self.point_graph(min(k, len(self.points) - 1)), k)

    def over_rows(self, graph: KNNGraph, k: int) -> KNNGraph:
        """``graph(k)``, from a ``point_graph`` that is already at hand."""
        threads = thread_count(self.n_jobs)
        members = sort_by(self.inverse, threads)[0]
        return expand_to_rows(graph, members, self.counts, k, self.scale, threads)

    def query(self, X: Any, k: int, *, settled: Settled | None = None) -> KNNGraph:
        """The ``k`` nearest points to each row of ``X``, which has the index's columns.

        With ``settled``, an index that ``has_quick_queries`` searches few cells, and only a row's
        own if ``settled(its k nearest points there, the distance of the nearest)`` is true.

        Returns
        -------
        KNNGraph
            Of shape (len(X), k): positions in ``points``, and distances in index units.
        """
        X, threads = self._outside(X), thread_count(self.n_jobs)
        _check_k(k, 1, len(self.points), f"the index has {len(self.points):,} distinct rows")
        require_memory(8 * len(X) * k, f"{k} neighbours of {len(X):,} rows")
        if settled is not None and self.has_quick_queries and self.backend != "cells":
            return self._query_by_cells(X, k, settled)
        graph = KNNGraph.empty(len(X), k)
        # A step reads nearly all of the index, which should serve several rows at each place.
        step = max(_QUERY_VALUES // (X.shape[1] + 2 * k), len(self.points) // 4) + 1
        for start in range(0, len(X), step):
            points = self._frame.project(X[start : start + step], threads)
            if self._library is None:
                order, homes = sort_by(self.partition.locate(points, threads), threads)
                queries = Queries(reorder(points, order, threads), homes, np.full_like(homes, -1))
                found = self._search(self._query_store, queries, k, settled is not None, settled)
            else:
                order, found = np.arange(len(points)), self._library.search(points, k, threads)
            places = np.empty_like(order)
            places[order] = np.arange(len(order), dtype=order.dtype)
            graph.indices[start : start + step] = gather(found.indices, places, threads)
            graph.distances[start : start + step] = gather(found.distances, places, threads)
        return graph

    def _query_by_cells(self, X: Floats, k: int, settled: Settled) -> KNNGraph:
        cells = self._by_cells
        cells.n_jobs, points = self.n_jobs, np.append(cells.rows, -1)
        found = cells.query(
            self.project(X), k, settled=lambda near, gap: settled(points[near], gap * cells.scale)
        )
        return KNNGraph(points[found.indices], found.distances * cells.scale)

    @cached_property
    def _by_cells(self) -> NeighborIndex:
        return NeighborIndex(self.points, backend="cells", n_jobs=self.n_jobs)

    @cached_property
    def _query_store(self) -> Store:
        """Kept for queries, which may be many and small; a graph frees its own."""
        return self.partition.store(self.points, thread_count(self.n_jobs))

    def _own(self) -> Queries:
        sizes = np.diff(self.partition.bounds)
        homes = np.repeat(np.arange(len(sizes), dtype=np.int32), sizes)
        return Queries(self.points, homes, np.arange(len(homes), dtype=np.int32))

    def _search(
        self, store: Store, queries: Queries, k: int, quick: bool, settled: Settled | None = None
    ) -> KNNGraph:
        cells, threads = self.partition, thread_count(self.n_jobs)
        if isinstance(cells, Tree):
            return cells.search(store, queries, k, threads)
        if (k, quick) not in cells.efforts:
            cells.efforts[k, quick] = cells.calibrate(store, self._own(), k, quick, threads)
        return cells.search(store, queries, k, threads, cells.efforts[k, quick], settled)

    def _outside(self, X: Any) -> Floats:
        X = as_points(X)
        if X.shape[1] != len(self.centre):
            raise InputError(f"X has {X.shape[1]} columns, but the index has {len(self.centre)}.")
        return X


def build_knn_graph(
    X: Any,
    *,
    k: int = 32,
    backend: str = "auto",
    n_jobs: int | None = None,
    hnsw_config: HNSWConfig | dict[str, int] | None = None,
) -> tuple[KNNGraph, float]:
    """Find each row's ``k`` nearest other rows.

    Parameters
    ----------
    X
        The rows, of shape (n_samples, n_features).
    k
        The number of neighbours, below n_samples.
    backend, n_jobs, hnsw_config
        As for ``NeighborIndex``.

    Returns
    -------
    graph : KNNGraph
        Row numbers and Euclidean distances, of shape (n_samples, k).
    seconds : float
        The wall time of the search.

    Examples
    --------
    >>> graph, seconds = build_knn_graph([[0.0], [1.0], [5.0]], k=2)
    >>> graph.indices.tolist()
    [[1, 2], [0, 2], [1, 0]]
    """
    started = perf_counter()
    graph = NeighborIndex(X, backend=backend, n_jobs=n_jobs, hnsw_config=hnsw_config).graph(k)
    return graph, perf_counter() - started


def _fastest(count: int, columns: int) -> str:
    """The exact search, unless the approximate one is much faster."""
    return "exact" if columns <= 5 or count**2 * columns <= 1e10 else "cells"


def _is_slow(count: int, columns: int) -> bool:
    """Whether exact queries would take a good part of the time of a whole clustering."""
    return columns > 8 and count**2 * columns > 1.6e9


def _checked_config(backend: str, config: Any) -> HNSWConfig:
    if backend not in BACKENDS:
        raise InputError(
            f"backend must be one of {', '.join(BACKENDS)}, not {backend!r}."
            + suggestion(str(backend), BACKENDS)
        )
    if config is None:
        return HNSWConfig()
    if backend != "faiss_hnsw":
        raise InputError("hnsw_config would be ignored. Pass backend='faiss_hnsw' with it.")
    if isinstance(config, HNSWConfig):
        return config
    names = [field.name for field in fields(HNSWConfig)]
    if not isinstance(config, dict) or not set(config) <= set(names):
        raise InputError(f"hnsw_config takes the settings {', '.join(names)}, not {config!r}.")
    return HNSWConfig(**config)


def _check_k(k: int, least: int, most: int, reason: str) -> None:
    if not isinstance(k, Integral) or k < least:
        raise InputError(f"k must be an integer of at least {least}, not {k!r}.")
    if k > most:
        raise InputError(f"k={k} is too many neighbours: {reason}, which allows at most {most:,}.")
