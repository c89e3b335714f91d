from itertools import combinations

import networkx as nx
import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.stats import spearmanr
from sklearn.neighbors import KernelDensity, LocalOutlierFactor

from stratascan.spade import KDEDensity, KNNDensity, LOFDensity, SNNDensity
from stratascan.spade.consensus import consensus_tree, vote
from stratascan.spade.drawing import layout
from stratascan.spade.edges import holm
from stratascan.spade.merging import merge_order
from stratascan.spade.partition import cut, downsample

X = np.random.default_rng(0).normal(size=(600, 2))


@pytest.mark.parametrize(
    "step", [KNNDensity(), KDEDensity(), KDEDensity(adaptive=True), LOFDensity()], ids=repr
)
def test_density_follows_a_gaussian_in_any_unit(step):
    density = step.run(X)["density"]
    assert spearmanr(density, -(X**2).sum(axis=1)).statistic > 0.8
    np.testing.assert_allclose(step.run(X * 1024 + 7)["density"], density, rtol=1e-3)


def test_kde_over_all_neighbours_is_scikit_learns():
    expected = KernelDensity(bandwidth=0.3).fit(X[:101]).score_samples(X[:101])
    density = KDEDensity(bandwidth=0.3, knn=100).run(X[:101])["density"]
    np.testing.assert_allclose(density, np.exp(expected - np.median(expected)), rtol=1e-4)


def test_relative_lof_is_scikit_learns():
    factors = -LocalOutlierFactor(20).fit(X).negative_outlier_factor_
    product = LOFDensity(relative=True).run(X)["density"] * factors
    np.testing.assert_allclose(product, product[0], rtol=1e-4)


def test_shared_neighbour_density():
    lists = np.argsort(cdist(X, X))[:, 1:21]
    shared = [1 + sum(len({*own} & {*lists[other]}) for other in own) for own in lists]
    ratio = SNNDensity().run(X)["density"] / shared
    np.testing.assert_allclose(ratio, ratio[0])


def test_an_approximate_search_is_audited():
    points = np.random.default_rng(0).normal(size=(3000, 40))
    info = KNNDensity().run(points, backend="faiss_hnsw")
    assert info["backend"] == "faiss_hnsw"
    assert 0.5 < info["recall"] < 1
    assert 0.9 < info["rank_correlation"] < 1


def test_chance_to_be_sampled_is_inverse_to_density():
    rows = downsample(np.repeat([1e-6, 1, 4], [100, 8000, 8000]), 2100, np.random.default_rng(0))
    assert np.histogram(rows, [0, 100, 8100, 16100])[0] == pytest.approx([100, 1600, 400], rel=0.1)


def test_merging_takes_the_cheapest_pair_each_time():
    sizes = np.random.default_rng(1).uniform(1, 50, 30)
    merges, groups = merge_order(X[:30], sizes, 10.0), [[row] for row in range(30)]

    def cost(pair):
        first, second = (np.average(X[rows], axis=0, weights=sizes[rows]) for rows in pair)
        return ((first - second) ** 2).sum() / (1 + sum(10 / sizes[rows].sum() for rows in pair))

    while len(groups) > 1:
        pair = min(combinations(groups, 2), key=cost)
        groups = [sorted(pair[0] + pair[1]), *(rows for rows in groups if rows not in pair)]
        labels = cut(merges, len(groups))
        assert np.flatnonzero(labels == labels[groups[0][0]]).tolist() == groups[0]


def test_vote_takes_the_commonest_label_unless_the_first_is_reserved():
    ballots = np.array([[0, 1, 3], [1, 2, 0], [1, 0, 0]])
    labels, shares = vote(ballots, np.arange(4) == 3)
    assert (labels.tolist(), (3 * shares).tolist()) == ([1, 1, 3], [2, 1, 1])


def test_consensus_tree_prefers_support_to_length():
    points = np.array([[0.0], [1], [3]])
    edges, columns = consensus_tree(points, np.array([[0, 1, 2], [1, 0, 2], [1, 0, 2]]), points)
    assert edges.tolist() == [[0, 1], [0, 2]]
    assert columns["support"].tolist() == [1, 2 / 3]


def test_holm():
    assert holm(np.array([0.04, 0.01, 0.03, 0.9])) == pytest.approx([0.09, 0.04, 0.09, 0.9])


def test_layout_draws_a_longer_edge_longer():
    tree = nx.Graph()
    tree.add_weighted_edges_from([(0, 1, 1.0), (1, 2, 2.0), (1, 3, 1.0)])
    assert cdist(layout(tree), layout(tree))[1] == pytest.approx([1, 0, 2, 1])
