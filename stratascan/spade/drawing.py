"""Pictures of the tree. ``shares`` are the nodes' relative areas, at most 1."""

from html import escape
from typing import Any

import networkx as nx
import numpy as np

from stratascan.core.arrays import Floats
from stratascan.core.errors import import_extra
from stratascan.spade.edges import GAP_LEVEL

_NODE, _EDGE = "#9ecae1", "#777777"
_LEAST_AREA, _AREA_RANGE = 130, 600  # In square points.


def layout(tree: nx.Graph) -> Floats:
    """Node positions with no crossings and no random start: each branch gets an angle in
    proportion to its leaves (Felsenstein's equal-angle rule), and a longer edge is drawn longer."""
    lengths = [length for *_, length in tree.edges(data="weight")]
    typical = np.median(lengths or [0]) or 1
    root = min(nx.barycenter(tree))
    branches = nx.bfs_tree(tree, root)
    leaves: dict[int, int] = {}
    for node in reversed(list(branches)):
        leaves[node] = sum(leaves[child] for child in branches[node]) or 1
    places, first_leaf = np.zeros(len(tree), complex), {root: 0}
    for node in branches:
        taken = first_leaf[node]
        for child in branches[node]:
            angle = 2 * np.pi * (taken + leaves[child] / 2) / leaves[root]
            length = np.clip(tree.edges[node, child]["weight"] / typical, 0.7, 2.5)
            places[child] = places[node] + length * np.exp(1j * angle)
            first_leaf[child], taken = taken, taken + leaves[child]
    positions = np.column_stack([places.real, places.imag])
    positions -= positions.mean(axis=0)
    return positions @ np.linalg.svd(positions)[2].T  # The long axis lies across the page.


def _segments(tree: nx.Graph, positions: Floats, gaps: bool) -> Floats:
    """The edges that do, or do not, cross a gap, as one line broken by NaN."""
    edges = tree.edges(data="p_adjusted", default=1)
    parts = [(*positions[[a, b]], [np.nan] * 2) for a, b, p in edges if (p <= GAP_LEVEL) == gaps]
    return np.reshape(parts, (-1, 2)).T


def with_matplotlib(
    tree: nx.Graph, shares: Floats, colours: Floats | None, title: str, ax: Any
) -> Any:
    from matplotlib.figure import Figure

    ax = ax or Figure(figsize=(8, 5.5), layout="constrained").subplots()
    positions = layout(tree)
    for gaps, style in ((False, "-"), (True, "--")):
        ax.plot(*_segments(tree, positions, gaps), style, color=_EDGE, linewidth=1, zorder=1)
    areas = _LEAST_AREA + _AREA_RANGE * shares
    fill = _NODE if colours is None else colours
    nodes = ax.scatter(*positions.T, s=areas, c=fill, edgecolors=_EDGE, linewidths=0.5, zorder=2)
    for node, position in enumerate(positions):
        ink = "white" if colours is not None and nodes.norm(colours[node]) < 0.55 else "black"
        ax.text(*position, str(node), ha="center", va="center", fontsize=7, color=ink)
    if colours is not None:
        ax.figure.colorbar(nodes, ax=ax, shrink=0.6).set_label(title, parse_math=False)
    ax.set_axis_off()
    ax.margins(0.06)
    return ax.figure


def with_plotly(tree: nx.Graph, shares: Floats, colours: Floats | None, title: str) -> Any:
    figure = import_extra("plotly.graph_objects", "plotly").Figure()
    positions = layout(tree)
    for gaps, dash in ((False, "solid"), (True, "dash")):
        x, y = _segments(tree, positions, gaps)
        line = {"color": _EDGE, "width": 1, "dash": dash}
        figure.add_scatter(x=x, y=y, mode="lines", line=line, hoverinfo="skip")
    marker: dict[str, Any] = {"size": 1.4 * np.sqrt(_LEAST_AREA + _AREA_RANGE * shares)}
    if colours is None:
        marker |= {"color": _NODE}
    else:
        marker |= {"color": colours, "colorscale": "Viridis", "colorbar": {"title": escape(title)}}
    hints = [f"cluster {node}: {size:,} rows" for node, size in tree.nodes(data="size")]
    x, y = positions.T
    figure.add_scatter(x=x, y=y, mode="markers", marker=marker, text=hints, hoverinfo="text")
    hidden = {"visible": False}
    return figure.update_layout(
        showlegend=False, template="plotly_white", xaxis=hidden, yaxis=hidden
    )
