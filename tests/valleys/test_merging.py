"""The sums over groups and seams, the profiles and the tree, against plain definitions."""

from collections import defaultdict

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.stats import skew

from stratascan.valleys.cloud import FAR
from stratascan.valleys.merging import groups as g
from stratascan.valleys.merging.leaves import FEW, find_leaves, small_groups
from stratascan.valleys.merging.patches import find_patches
from stratascan.valleys.merging.profiles import profile_pairs, sample_sizes
from stratascan.valleys.merging.tree import grow_tree


def plain_seams(cloud, groups):
    """For each pair: flux, links, forward flux, flux times far level, and the least length."""
    links, found = cloud.links, defaultdict(lambda: np.array([0, 0, 0, 0, np.inf]))
    for (point, slot), overlap in np.ndenumerate(links.overlaps):
        end = links.ends[point, slot]
        if groups[point] != groups[end]:
            flux, seam = links.strengths[slot, overlap], found[*sorted(groups[[point, end]])]
            level = cloud.levels[[point, end], FAR].max()
            seam[:4] += flux, 1, flux * (groups[point] < groups[end]), flux * level
            seam[4] = min(seam[4], links.lengths[point, slot] / cloud.unit_length)
    return found


@pytest.mark.parametrize("merged", [False, True])
def test_seams_sum_the_links_between_groups(cloud, merged):
    groups = find_patches(cloud)
    sums, seams = g.describe_patches(cloud, groups)
    np.testing.assert_allclose(sums[:, g.MASS], np.bincount(groups, cloud.weights))
    np.testing.assert_allclose(
        sums[:, g.POINT_LEVEL + FAR], np.bincount(groups, cloud.levels[:, FAR])
    )
    if merged:
        names = np.random.default_rng(0).integers(9, size=len(sums), dtype=np.int32)
        seams, groups = g.pool(seams, names)[0], names[groups]
    expected = plain_seams(cloud, groups)
    pairs = list(zip(seams.first, seams.second, strict=True))
    assert sorted(pairs) == sorted(expected)
    found = np.c_[seams.sums[:, [g.FLUX, g.LINKS, g.FORWARD, g.LEVEL + FAR]], seams.lows[:, g.GAP]]
    np.testing.assert_allclose(found, [expected[pair] for pair in pairs], rtol=1e-4, atol=1e-4)
    rim = g.rims(seams, groups.max() + 1)[:, g.LINKS]
    assert rim[3] == sum(seam[1] for pair, seam in expected.items() if 3 in pair)


def test_thinned_seams_estimate_the_sums_but_keep_a_small_patch_whole(cloud_of, monkeypatch):
    cloud = cloud_of(np.random.default_rng(0).normal(size=(12_000, 6)))
    ranks = cloud.view[:, 0].argsort().argsort()
    patches = np.digitize(ranks, [40, 4000, 8000]).astype(np.int32)
    whole = g.describe_patches(cloud, patches)[1]
    monkeypatch.setattr(g, "_THINNED", 3000)
    thinned = g.describe_patches(cloud, patches)[1]
    sums, estimates = g.rims(whole, 4), g.rims(thinned, 4)
    assert (sums != estimates).any()
    np.testing.assert_allclose(estimates[1:, : g.LEVEL], sums[1:, : g.LEVEL], rtol=0.15)
    outward = (seams.sums[seams.first == 0, g.FORWARD].sum() for seams in (whole, thinned))
    assert next(outward) == pytest.approx(next(outward), rel=1e-4)


def test_samples_are_the_first_members_in_the_order(cloud):
    groups = np.arange(len(cloud), dtype=np.int32) % 3
    samples = g.sample_groups(cloud.order, cloud.order, groups, np.array([5, 0, 9]))
    expected = [cloud.order[cloud.order % 3 == group][:size] for group, size in [(0, 5), (2, 9)]]
    assert samples.points.tolist() == np.concatenate(expected).tolist()


def two_groups(cloud_of, first, second):
    cloud = cloud_of(np.vstack([first, second]))
    # Any labelling serves, so long as the reference reads the same one.
    groups = (cloud.view[:, 0] > np.quantile(cloud.view[:, 0], len(first) / len(cloud))).astype(
        "i4"
    )
    return cloud, groups, g.sample_groups(cloud.order, cloud.order, groups, np.bincount(groups))


def test_a_bridge_spans_the_gap(cloud_of):
    rows = np.random.default_rng(0).random((200, 2))
    cloud, groups, members = two_groups(cloud_of, rows[:100], np.add(rows[100:], [3, 0]))
    gap = cdist(cloud.view[groups == 0], cloud.view[groups == 1]).min() / cloud.unit_length
    np.testing.assert_allclose(g.bridges(cloud, members).lows[:, g.GAP], gap, rtol=0.03)


def profile(cloud, groups, samples):
    masses, levels = np.bincount(groups).astype(float), np.zeros((1, 3), np.float32)
    pairs = np.array([[0, 1]], np.int32)
    sizes = sample_sizes(np.bincount(groups), pairs)
    both, sides = profile_pairs(cloud, samples, pairs, sizes, masses, levels)
    return {name: v[0] for name, v in both.items()}, {name: v[:, 0] for name, v in sides.items()}


def test_profiles_equal_their_definitions(cloud_of):
    random = np.random.default_rng(0)
    rows = random.uniform(-1, 1, (700, 3)) * [1, 4, 0.5]
    cloud, groups, samples = two_groups(cloud_of, rows[:300], np.add(rows[300:], [2.5, 2, 0]))
    pair, side = profile(cloud, groups, samples)
    parts = [cloud.view[groups == group].astype(float) for group in (0, 1)]
    between = parts[1].mean(axis=0) - parts[0].mean(axis=0)
    covariances = [np.cov(part.T, bias=True) for part in parts]
    assert np.exp(pair["distance"]) == pytest.approx(
        np.linalg.norm(between) / cloud.unit_length, 1e-3
    )
    radii = np.sqrt(np.trace(covariances, axis1=1, axis2=2) / (between @ between))
    np.testing.assert_allclose(np.exp(side["radius"]), radii, rtol=1e-3)
    np.testing.assert_allclose(
        side["axis_angle"], abs(between[1]) / np.linalg.norm(between), atol=0.05
    )
    for name, line in (
        ("centres", between),
        ("discriminant", np.linalg.solve(sum(covariances), between)),
    ):
        along = [part @ line / (between @ line) for part in parts]
        np.testing.assert_allclose(
            np.exp(side[f"{name}_width"]), [t.std() for t in along], rtol=0.02
        )
        skews = np.arcsinh([skew(along[0]), -skew(along[1])])
        np.testing.assert_allclose(side[f"{name}_skew"], skews, atol=0.02)
        spots = np.concatenate([t - along[0].mean() for t in along]) * 10 + 7
        counts = np.maximum(1 - abs(spots[(spots >= 0) & (spots < 24), None] - np.arange(25)), 0)
        smooth = np.convolve(np.pad(counts.sum(axis=0), 1, "edge"), [0.5, 1, 0.5], "valid") + 1
        dip = max(min(smooth[:n].max(), smooth[n + 1 :].max()) / smooth[n] for n in range(8, 17))
        assert pair[f"{name}_dip"] == pytest.approx(np.arcsinh(3 * np.log(dip)), abs=0.03)
    above = [(cloud.levels[groups == group, FAR] < 0).mean() for group in (0, 1)]
    np.testing.assert_allclose(side["share_above"], above, rtol=1e-5)


def test_a_far_stray_leaves_a_profile_as_it_was(cloud_of):
    first, second = np.random.default_rng(0).normal([[[0, 0, 0]], [[9, 0, 0]]], 1, (2, 300, 3))
    plain = profile(*two_groups(cloud_of, first, second))
    second[-1, 1] = 1e30
    for before, after in zip(plain, profile(*two_groups(cloud_of, first, second)), strict=True):
        for name in before.keys() & {"distance", "radius", "centres_width", "centres_kurtosis"}:
            np.testing.assert_allclose(after[name], before[name], atol=0.05)
        assert np.isfinite(list(after.values())).all()


@pytest.mark.parametrize(("apart", "low", "high"), [(0, -1, 0.3), (6, 2, 9)])
def test_a_dip_shows_only_between_two_hills(cloud_of, apart, low, high):
    rows = np.random.default_rng(0).normal(size=(1600, 4))
    pair, _ = profile(*two_groups(cloud_of, rows[:800], np.add(rows[800:], [apart, 0, 0, 0])))
    assert low < pair["centres_dip"] < high


def test_a_judge_who_knows_the_groups_gathers_each_under_a_node(cloud):
    patches = find_patches(cloud)
    places = np.bincount(patches, cloud.view[:, 0]) / np.bincount(patches)
    truth = np.digitize(places, np.quantile(places, [0.3, 0.6]))

    def judge(_, group_of, pairs):
        kinds = (np.bincount(group_of, truth) / np.bincount(group_of))[pairs]
        return np.where(kinds[:, 0] == kinds[:, 1], 5.0, -5.0)

    tree = grow_tree(cloud, judge)
    under = [{leaf} for leaf in range(tree.leaves)]
    for first, second in tree.children:
        under.append(under[first] | under[second])
    assert sorted(tree.children.ravel()) == list(range(len(under) - 1))
    assert tree.counts.tolist() == [np.isin(patches, list(leaves)).sum() for leaves in under]
    for kind in range(3):
        pure = [len(leaves) for leaves in under if set(truth[list(leaves)]) == {kind}]
        assert max(pure) > 0.75 * np.sum(truth == kind)
    assert tree.seams.values.shape[1] == len(tree.odds) == tree.leaves - 1


def test_patches_grow_with_the_data_but_spare_a_rare_group(cloud_of):
    random = np.random.default_rng(0)
    cloud = cloud_of(np.vstack([random.random((120_000, 2)), random.normal(1.02, 1e-3, (20, 2))]))
    patches, rare = find_patches(cloud), cloud.view.sum(axis=1).argsort()[-20:]
    assert patches.max() < 5000
    assert np.isin(patches, patches[rare]).sum() == 20


def test_no_background_joins_the_patches_of_a_far_denser_group(cloud_of):
    # In many columns, a tight group holds the nearest neighbours of much of the background.
    random = np.random.default_rng(0)
    rows = np.vstack([random.uniform(-1, 1, (5000, 16)), random.normal(0, 0.03, (80, 16))])
    cloud = cloud_of(rows)
    patches, group = find_patches(cloud), np.square(cloud.view).sum(axis=1).argsort()[:80]
    assert np.isin(patches, patches[group]).sum() == 80


def test_whole_groups_stand_apart_and_patches_of_a_smooth_density_do_not(cloud_of):
    random = np.random.default_rng(0)
    sites = 30 * np.indices((40, 40)).reshape(2, -1).T
    spots, smooth = (
        cloud_of(rows)
        for rows in (random.normal(sites.repeat(20, axis=0)), random.normal(size=(32_000, 2)))
    )
    assert len(small_groups(spots, find_leaves(spots))) > 1200
    assert len(small_groups(smooth, find_leaves(smooth))) < FEW


def test_a_window_has_the_summary_of_a_field_of_its_size(cloud_of):
    rows = np.random.default_rng(0).random((80_000, 2))
    window, whole = cloud_of(rows[(rows < 0.25).all(axis=1)]), cloud_of(rows)
    assert whole.in_windows(16).summary == pytest.approx(window.summary, abs=0.15)
    assert whole.summary != pytest.approx(window.summary, abs=0.5)
