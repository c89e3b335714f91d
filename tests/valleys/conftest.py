import numpy as np
import pytest

from stratascan.neighbors import NeighborIndex
from stratascan.valleys.choosing.nodes import Nodes
from stratascan.valleys.choosing.outlines import find_outlines
from stratascan.valleys.cloud import make_cloud
from stratascan.valleys.rules import load_rules
from stratascan.valleys.stages import build_hierarchy


@pytest.fixture(scope="session")
def cloud_of():
    def make(rows, threads=1):
        index = NeighborIndex(rows, n_jobs=1)
        graph = index.point_graph(min(24, len(index.points) - 1))
        return make_cloud(index.points, index.counts.astype(float), graph, threads)

    return make


@pytest.fixture(scope="session")
def cloud(cloud_of):
    """Three groups, one of them apart, in some noise and with some copies."""
    random = np.random.default_rng(0)
    groups = [random.normal(centre, 1, (200, 3)) for centre in (0, 3, 40)]
    rows = np.vstack([*groups, random.uniform(-8, 10, (60, 3))])
    return cloud_of(np.vstack([rows, rows[:30]]))


@pytest.fixture(scope="session")
def hierarchy(cloud):
    rules = load_rules()
    return build_hierarchy(cloud, rules.merge, rules.node, rules.context)


@pytest.fixture(scope="session")
def nodes(hierarchy):
    return Nodes.of(hierarchy.tree, find_outlines(hierarchy.cloud, hierarchy.tree))
