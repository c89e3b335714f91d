import numpy as np
import pytest
from scipy.stats import special_ortho_group

from stratascan.valleys.choosing.outlines import Sample, find_outlines, node_moments, outlines_of
from stratascan.valleys.choosing.passes import owners_of
from stratascan.valleys.rules import load_rules
from stratascan.valleys.stages import merge_by_rule


def random_sample(tree, columns):
    random = np.random.default_rng(0)
    sizes = tree.counts[: tree.leaves].astype(int).clip(0, 4)
    rows = random.normal(size=(sizes.sum(), columns)) * np.arange(1, columns + 1)
    return Sample(rows, random.normal(size=len(rows)), random.uniform(0.1, 3, len(rows)), sizes)


@pytest.mark.parametrize("apart", [0, 1e6])
def test_moments_are_those_of_the_points_under_a_node(hierarchy, apart):
    tree, sample = hierarchy.tree, random_sample(hierarchy.tree, 3)
    leaves = np.arange(tree.leaves).repeat(sample.sizes)
    sample.rows[owners_of(tree.children, tree.children[-1, :1])[leaves] == 0] += apart
    moments = node_moments(sample, tree.children, tree.counts)
    weights = sample.weights * tree.counts[leaves] / sample.sizes[leaves]
    weights /= 1 + np.exp(2 * sample.levels) / 4
    for node in range(0, len(tree.counts) - 1, 5):
        under = owners_of(tree.children, np.array([node]))[leaves] == 0
        covariance = np.cov(sample.rows[under].T, aweights=weights[under], ddof=0)
        spectra = np.linalg.eigvalsh([covariance, moments.covariances[node]])
        np.testing.assert_allclose(*spectra, rtol=1e-6, atol=1e-6)
        level = np.average(sample.levels[under], weights=weights[under])
        assert moments.levels[node] == pytest.approx(level)
        assert moments.weights[node] == pytest.approx(weights[under].sum())


@pytest.mark.parametrize("columns", [1, 3, 20])
def test_outlines_depend_on_no_axis_origin_or_constant_column(hierarchy, columns):
    tree, sample = hierarchy.tree, random_sample(hierarchy.tree, columns)
    padded = np.pad(sample.rows, [(0, 0), (0, 2)])
    moved = padded @ special_ortho_group.rvs(columns + 2, random_state=0) + 100
    first, second = (outlines_of(s, tree, 3) for s in (sample, sample._replace(rows=moved)))
    np.testing.assert_allclose(first.nodes.values, second.nodes.values, atol=1e-4)
    np.testing.assert_allclose(first.merges.values, second.merges.values, atol=1e-4)


def test_the_root_tells_one_hill_from_two_and_from_a_ring(cloud_of):
    def root(rows):
        cloud = cloud_of(rows)
        nodes = find_outlines(cloud, merge_by_rule(cloud, load_rules().merge)).nodes
        return {name: values[-1] for name, values in nodes.named().items()}

    rows = np.random.default_rng(0).normal(size=(1000, 2))
    hill, two = root(rows), root(rows + np.repeat([[0, 0], [9, 0]], 500, axis=0))
    ring = root(np.column_stack([np.cos(9 * rows[:, 0]), np.sin(9 * rows[:, 0])]) + rows / 99)
    assert hill["mixture_parts"] == 0 and two["mixture_parts"] == pytest.approx(np.log(2))
    assert abs(hill["negentropy"]) < 0.5 < two["negentropy"] < ring["negentropy"]
    assert hill["off_hill_in_all"] < two["off_hill_in_all"] - 1
