from collections import Counter, defaultdict

import numpy as np
import pytest
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from stratascan.neighbors import NeighborIndex
from stratascan.neighbors.ordering import members_of
from stratascan.valleys import basins
from stratascan.valleys.cloud import make_cloud
from stratascan.valleys.clumps import find_clumps
from stratascan.valleys.groups import component_sizes, labels_of, vote
from stratascan.valleys.seams import find_patches, find_seams


def cloud_of(X):
    index = NeighborIndex(X)
    return make_cloud(index.points, index.counts * 1.0, index.point_graph(24), 1), index


@pytest.fixture(scope="module", params=[1, 2, 6])
def cloud(request):
    return cloud_of(np.random.default_rng(0).normal(size=(700, request.param)))[0]


def links(cloud):
    return cloud.graph.indices[:, : cloud.links]


def seams_of(cloud):
    patches = find_patches(cloud)
    seams = find_seams(cloud, patches, np.exp(cloud.sharp_density, dtype=float))
    return patches, seams.renamed(np.arange(patches.max() + 1, dtype=np.int32), 1)


def test_a_point_shares_the_patch_of_its_nearest_denser_link(cloud):
    patches, density, peaks = find_patches(cloud), cloud.sharp_density, 0
    for point, others in enumerate(links(cloud)):
        denser = [o for o in others if (density[o], -o) > (density[point], -point)]
        peaks += not denser
        assert not denser or patches[point] == patches[denser[0]]
    assert peaks == patches.max() + 1


def test_seams_sum_the_links_between_groups(cloud):
    patches, seams = seams_of(cloud)
    names = (np.arange(patches.max() + 1) % 3).astype(np.int32)
    expected = defaultdict(lambda: np.zeros(3))
    for point, others in enumerate(links(cloud)):
        for other in others:
            level = float(cloud.sharp_density[[point, other]].min())
            pair = tuple(sorted(names[patches[[point, other]]]))
            expected[pair] += np.exp([level, 2 * level, 2 * level]) * [1, 1, level]
    seams = seams.renamed(names, 1)
    assert len(seams.first) == len(expected)
    for first, second, sums in zip(*seams, strict=True):
        np.testing.assert_allclose(sums[:3], expected[first, second], rtol=1e-5, atol=1e-6)


def test_each_group_finds_its_highest_seam_and_widest_section(cloud):
    patches, seams = seams_of(cloud)
    count, (first, second, sums) = patches.max() + 1, seams
    highest = basins._highest_seams(*seams, count, 4.0)
    level, size = sums[:, 2] / sums[:, 1], sums[:, 0] ** 2 / sums[:, 1]
    height = level - 1 / np.sqrt(np.maximum(size, size / 4 + basins.PRIOR_POINTS))
    for group in range(count):
        own = (first == group) != (second == group)
        assert height[highest[group]] == pytest.approx(height[own].max())
    merged, sections = np.zeros(count, np.int32), np.full((count, 4), 1e-9)
    widest = basins._widest_sections(*seams, merged, sections)
    assert widest[0, 0] == sums[first != second, 0].max()


def test_patch_totals(cloud):
    patches, p = find_patches(cloud), np.exp(cloud.sharp_density, dtype=float)
    columns = cloud.weights, p, p**2, p * cloud.spread, p**4
    totals = basins._totals(patches, patches.max() + 1, cloud.weights, p, cloud.spread)
    np.testing.assert_allclose(totals.T, [np.bincount(patches, column) for column in columns])


def test_votes_go_to_the_commonest_cluster(cloud):
    labels = np.random.default_rng(1).integers(-1, 3, len(cloud), np.int32)
    winners, shares = vote(cloud, labels)
    assert (winners[labels < 0] == -1).all()
    for point in np.flatnonzero(labels >= 0):
        votes = Counter(label for label in labels[[point, *links(cloud)[point]]] if label >= 0)
        assert votes[winners[point]] == max(votes.values())
        assert shares[point] == pytest.approx(max(votes.values()) / votes.total())


def test_component_sizes_equal_scipys(cloud):
    chosen = np.random.default_rng(2).random(len(cloud)) < 0.15
    first, second = np.repeat(np.arange(len(cloud)), cloud.links), links(cloud).ravel()
    kept = chosen[first] & chosen[second]
    edges = coo_array((np.ones(kept.sum()), (first[kept], second[kept])), (len(cloud),) * 2)
    parts = connected_components(edges, directed=False)[1]
    np.testing.assert_array_equal(
        component_sizes(cloud, chosen), np.bincount(parts)[parts] * chosen
    )


def test_members_and_labels_are_inverses():
    labels = np.random.default_rng(3).integers(-1, 5, 200)
    np.testing.assert_array_equal(labels_of(members_of(labels), 200), labels)


@pytest.mark.parametrize(("size", "found"), [(3, False), (5, True), (20, True)])
def test_a_clump_behind_a_clean_gap(size, found):
    random = np.random.default_rng(4)
    cloud, index = cloud_of(np.r_[random.normal(5, 0.01, (size, 2)), random.random((800, 2))])
    clumps = find_clumps(cloud, np.ones(len(cloud), bool), 1.0)
    assert [sorted(index.rows[clump]) for clump in clumps] == [list(range(size))] * found
