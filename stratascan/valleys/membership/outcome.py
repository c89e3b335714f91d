"""The features of the confidence rule."""

import numpy as np

from stratascan.core.arrays import Array, Floats, Ints
from stratascan.neighbors.ordering import totals_by
from stratascan.valleys.choosing.nodes import Forecast
from stratascan.valleys.membership.settling import Membership
from stratascan.valleys.merging.tree import MergeTree
from stratascan.valleys.rules import Table


def outcome_features(
    tree: MergeTree,
    forecast: Forecast,
    chosen: Ints,
    state: Membership,
    labels: Ints,
    given_up: int,
) -> Table:
    """What the confidence rule knows about each cluster once its points are settled."""

    def total(clusters: Ints, values: Array | None = None) -> Floats:
        return totals_by(clusters, len(chosen), values)[:-1] + 0.5

    counts, chances = total(labels), total(labels, state.chances)
    features = tree.nodes.take(chosen).named()
    features |= {name: values[chosen] for name, values in forecast._asdict().items()}
    return Table.of(
        features
        | {
            "clusters": np.full(len(chosen), np.log(len(chosen))),
            "given_up": np.full(len(chosen), np.log1p(given_up)),
            "log_match": np.log(forecast.match[chosen] + 0.01),
            "mean_match": np.full(len(chosen), forecast.match[chosen].mean()),
            "growth": np.log(counts / tree.counts[chosen]),
            "doubt": np.log(1.003 - chances / counts),
            "missed": np.log(total(state.clusters, state.chances) / chances),
            "relative_size": np.log(counts) - np.log(counts).mean(),
        }
    )
