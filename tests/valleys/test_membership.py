"""What the member rule is told about a point, against plain definitions."""

import numpy as np
import pytest

from stratascan.datasets import make_dataset
from stratascan.valleys.choosing.choice import choose
from stratascan.valleys.choosing.passes import owners_of
from stratascan.valleys.membership import settling
from stratascan.valleys.membership.gaussians import fit_gaussians
from stratascan.valleys.rules import load_rules
from stratascan.valleys.stages import build_hierarchy


def test_chosen_nodes_keep_their_points_and_spread_only_along_links(hierarchy):
    cloud, tree, forecast = hierarchy
    far = cloud.view[:, 0] > np.quantile(cloud.view[:, 0], 0.9) - np.ptp(cloud.view[:, 0]) / 5
    chosen = choose(tree, forecast, count=3)
    near = chosen[np.unique(owners_of(tree.children, chosen)[tree.patches[~far]].clip(0))]
    near = np.array(
        [
            node
            for node in near
            if not far[owners_of(tree.children, node[None])[tree.patches] == 0].any()
        ]
    )
    state, owners = (
        settling.nearest_clusters(tree, near),
        owners_of(tree.children, near)[tree.patches],
    )
    np.testing.assert_array_equal(state.clusters[owners >= 0], owners[owners >= 0])
    np.testing.assert_array_equal(state.clusters < 0, far)


def test_votes_are_shares_of_link_strength(hierarchy):
    cloud, tree, forecast = hierarchy
    chosen, seen = choose(tree, forecast, count=3), []

    def judge(table, points, clusters):
        seen.append((table.named(), points, clusters))
        return np.zeros((2, len(points)), np.float32)

    settling.settle(cloud, tree, forecast, chosen, judge)
    start, (features, points, clusters) = settling.nearest_clusters(tree, chosen), seen[0]
    links, linked = cloud.links, cloud.links.overlaps.shape[1]
    ends, strengths = (
        links.ends[points, :linked],
        links.strengths[np.arange(linked), links.overlaps[points]],
    )
    votes = (strengths * start.beliefs[ends] * (start.clusters[ends] == clusters[:, None])).sum(
        axis=1
    )
    np.testing.assert_allclose(features["votes"], votes / strengths.sum(axis=1), atol=0.011)
    contested = (start.clusters[ends] != start.clusters[points, None]).any(axis=1)
    np.testing.assert_array_equal(features["contested"], contested)
    np.testing.assert_array_equal(np.bincount(points)[points], 1 + contested)
    assert contested.any()


def test_a_large_cluster_is_measured_by_its_own_covariance(cloud_of):
    random = np.random.default_rng(0)
    cloud = cloud_of(random.normal(size=(1500, 3)) @ random.normal(size=(3, 3)) + 5 * np.eye(3)[0])
    nearest, points = np.zeros(len(cloud), np.int32), np.arange(len(cloud), dtype=np.int32)
    gaussians = fit_gaussians(cloud, nearest, np.ones(len(cloud), np.float32), 1)
    whitened, plain = gaussians.squared_distances(cloud.view, points, nearest)
    offsets = cloud.view - cloud.view.mean(axis=0)
    covariance = np.cov(offsets.T)
    covariance += 0.003 * np.trace(covariance) / 3 * np.eye(3)  # The least shrinkage.
    np.testing.assert_allclose(plain, (offsets**2).sum(axis=1), rtol=0.02, atol=1e-3)
    expected = (offsets @ np.linalg.inv(covariance) * offsets).sum(axis=1)
    np.testing.assert_allclose(whitened, expected, rtol=0.1, atol=0.01)


@pytest.mark.parametrize("threads", [1, 3])
def test_extremes_are_the_least_and_greatest_levels_of_each_patch(hierarchy, threads, monkeypatch):
    cloud, tree, _ = hierarchy
    monkeypatch.setattr(settling, "BLOCK", 1)
    found = settling._extremes(cloud.levels, tree.patches, tree.leaves, threads)
    for patch, points in enumerate(found):
        levels = cloud.levels[tree.patches == patch]
        assert (tree.patches[points] == patch).all()
        np.testing.assert_array_equal(cloud.levels[points[::2], range(3)], levels.min(axis=0))
        np.testing.assert_array_equal(cloud.levels[points[1::2], range(3)], levels.max(axis=0))


def test_probing_spares_most_points_and_changes_next_to_no_label(cloud_of, monkeypatch):
    rules, cloud = load_rules(), cloud_of(make_dataset("multidensity_2d", 100_000, 3)[0])
    _, tree, forecast = build_hierarchy(cloud, rules.merge, rules.node, rules.context)

    def settled():
        judged = []

        def judge(table, points, _):
            judged.append(len(points))
            return rules.member(cloud.summary, table)

        return settling.settle(cloud, tree, forecast, choose(tree, forecast), judge), sum(judged)

    probed, few = settled()
    monkeypatch.setattr(settling, "_WORTH_PROBING", np.inf)
    plain, all_cases = settled()
    assert few < 0.6 * all_cases
    assert np.mean(probed.labels != plain.labels) < 0.001
