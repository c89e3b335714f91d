"""The features of the confidence rule."""

import numpy as np

from stratascan.core.arrays import Array, Floats, Ints
from stratascan.neighbors.ordering import totals_by
from stratascan.valleys.choosing.nodes import Forecast
from stratascan.valleys.cloud import Cloud, squash
from stratascan.valleys.membership.contacts import find_contacts
from stratascan.valleys.membership.settling import Membership
from stratascan.valleys.merging.tree import MergeTree
from stratascan.valleys.rules import Table


def outcome_features(
    cloud: Cloud,
    tree: MergeTree,
    forecast: Forecast,
    chosen: Ints,
    state: Membership,
    labels: Ints,
    given_up: int,
) -> tuple[Table, Ints]:
    """What the confidence rule knows about each cluster once its points are settled, and the
    cluster's rival."""

    def total(clusters: Ints, values: Array | None = None) -> Floats:
        return totals_by(clusters, len(chosen), values, cloud.threads)[:-1] + 0.5

    counts, chances = total(labels), total(labels, state.chances)
    rivals, contacts = find_contacts(cloud, labels, counts.astype(np.int64))
    match, doubt = forecast.match[chosen], np.log(1.003 - chances / counts)
    sizes = np.log(counts) - np.log(counts).mean()
    scatter = sizes.std() + 0.1
    features = tree.nodes.take(chosen).named() | contacts
    features |= {name: values[chosen] for name, values in forecast._asdict().items()}
    features |= {
        "clusters": np.full(len(chosen), tree.log_in_a_window(len(chosen))),
        "given_up": np.full(len(chosen), np.log1p(given_up / tree.windows)),
        "log_match": np.log(match + 0.01),
        "log_mismatch": np.log(1.01 - match),
        "mean_match": np.full(len(chosen), match.mean()),
        "rival_match": match[rivals],
        "growth": np.log(counts / tree.counts[chosen]),
        "doubt": doubt,
        "rival_doubt": doubt[rivals],
        "missed": np.log(total(state.clusters, state.chances) / chances),
        "relative_size": sizes,
        "size_score": squash(sizes / scatter),
        "joint_size_score": squash(np.logaddexp(sizes, sizes[rivals]) / scatter),
    }
    return Table.of(features), rivals
