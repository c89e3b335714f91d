"""What the default finds, on data whose right answer is beyond dispute."""

import numpy as np
import pytest

from stratascan import StrataSCAN, score
from stratascan.datasets import make_dataset


def stack(*groups, background=None):
    parts = [*groups, *([] if background is None else [background])]
    labels = [np.full(len(part), i if i < len(groups) else -1) for i, part in enumerate(parts)]
    return np.vstack(parts), np.concatenate(labels)


def three_blobs(random, columns=2, size=400, noise=60):
    blobs = [random.normal(15 * step, size=(size, columns)) for step in range(3)]
    return stack(*blobs, background=random.uniform(-15, 45, (noise, columns)))


def assert_found(X, y, least=0.95, **parameters):
    model = StrataSCAN(**parameters).fit(X)
    assert model.n_clusters_ == y.max() + 1
    assert score(y, model.labels_).target_f1 >= least
    return model


@pytest.fixture(params=range(3))
def random(request):
    return np.random.default_rng(request.param)


@pytest.mark.parametrize(
    ("family", "least"),
    [
        ("multidensity_2d", 0.98),
        ("ultrasparse_16d", 0.99),
        ("overlapping_density_16d", 0.78),
        ("moons_2d", 0.98),
        ("rings_2d", 0.93),
        ("overlap_8d", 0.97),
        ("imbalanced_16d", 0.99),
    ],
)
def test_main_panel(family, least):
    # The faintest overlapping group is lost on about one draw in ten, so one seed may fail.
    drawn = (make_dataset(family, n=20_000, seed=seed) for seed in (211, 223, 227))
    found = [score(y, StrataSCAN().fit_predict(X)) for X, y in drawn]
    assert np.median([own.target_f1 for own in found]) >= least
    assert min(own.background_f1 for own in found) > 0.93
    assert np.median([abs(own.n_clusters - own.n_targets) for own in found]) == 0


def test_groups_of_eight_are_found_in_wide_background():
    X, y = make_dataset("ultrasparse_16d", n=2000, seed=211)
    assert score(y, StrataSCAN().fit_predict(X)).target_f1 > 0.9


@pytest.mark.parametrize("family", ["moons_2d", "rings_2d", "imbalanced_16d"])
def test_more_data_does_not_fragment(family):
    assert_found(*make_dataset(family, n=300_000, seed=7), least=0.93)


@pytest.mark.parametrize(
    "shape",
    [(2000, 1), (2000, 2), (2000, 5), (2000, 16), (2000, 200), (20_000, 8), (60_000, 6)],
    ids=str,
)
def test_one_gaussian_is_one_whole_cluster(random, shape):
    labels = StrataSCAN().fit_predict(random.normal(size=shape))
    assert labels.max() == 0
    assert (labels == 0).mean() > 0.98


def test_cells_that_pile_up_on_the_axes_stay_in_their_population(random):
    y = np.repeat([0, 1, 2], [7000, 1500, 500])
    X = random.normal(np.array([[0, 0, 4, 4], [0, 5, 4, 0], [5, 0, 0, 4]])[y], 0.3)
    trailing = (y[:, None] == 0) & (random.random((len(y), 2)) < 0.6)
    X[:, :2] += trailing * random.weibull(2, trailing.shape) * 1.5
    assert_found(X.clip(0), y, least=0.981)


@pytest.mark.parametrize("columns", [1, 2, 3])
def test_uniform_noise_has_no_cluster(random, columns):
    assert StrataSCAN().fit(random.random((3000, columns))).n_clusters_ == 0


def test_chance_clumps_in_a_little_noise_are_seldom_clusters():
    draws = (X for seed in range(3) for X in np.random.default_rng(seed).random((40, 600, 2)))
    assert np.mean([StrataSCAN().fit(X).n_clusters_ > 0 for X in draws]) <= 0.05


def test_a_flat_sparse_region_is_background_only_if_it_holds_most_rows(random):
    peaks = [random.normal(centre, 0.3, (150, 2)) for centre in (-3, -7)]
    X, y = stack(*peaks, background=30 * random.random((3000, 2)))
    assert (assert_found(X, y).labels_[y < 0] == -1).mean() > 0.99
    assert_found(X, np.where(y < 0, 2, y), background=False)
    assert_found(*stack(*peaks, 5 * random.random((150, 2))))


@pytest.mark.parametrize("size", [12, 40, 300])
def test_a_sparse_but_peaked_group_is_a_cluster(random, size):
    assert_found(*stack(random.normal(size=(3000, 4)), random.normal(30, 2, (size, 4))))


def test_a_broad_group_beside_a_tight_one_is_not_its_background(random):
    assert_found(*stack(random.normal(0, 2.5, (800, 2)), random.normal([6, 0], 0.5, (800, 2))), 0.9)


def test_a_valley_too_blurred_for_neighbour_distances_is_found(random):
    X, y = stack(random.normal(size=(1500, 30)), random.normal(size=(1500, 30)) + 4.5 / 30**0.5)
    assert_found(X, y)


def test_directions_of_noise_are_set_aside_also_for_new_rows(random, tmp_path):
    X, y = stack(*(random.normal(centre, 1, (700, 2)) for centre in ([0, 0], [9, 0], [0, 9])))
    X = np.c_[X, random.normal(size=(len(X), 8))] @ np.linalg.qr(random.normal(size=(10, 10)))[0]
    model = assert_found(X[::2], y[::2])
    assert model.profile_["directions"] == 2
    assert StrataSCAN(without=["noise-directions"]).fit(X).profile_["directions"] == 10
    model.save(tmp_path / "model.npz")
    assert score(y, StrataSCAN.load(tmp_path / "model.npz").predict(X)).target_f1 > 0.98


def test_a_rare_group_is_found_among_many_rows():
    random = np.random.default_rng(0)
    crowd = random.normal(size=(200_000, 3))
    X, y = stack(random.normal([7, 0, 0], 0.3, (40, 3)), background=crowd)
    assert score(y, StrataSCAN().fit_predict(X)).target_f1 > 0.9


def test_copies_do_not_shatter_a_cluster_but_a_spike_apart_is_one(random):
    X, y = three_blobs(random)
    rows = np.r_[random.integers(len(X), size=4 * len(X)), [0] * 300]
    assert_found(X[rows], y[rows])
    assert_found(np.r_[X, np.full((500, 2), -40)], np.r_[y, [3] * 500])


def test_near_groups_stay_apart_though_the_others_are_far_away(random):
    y = np.arange(6).repeat(300)
    assert_found(random.normal(np.c_[y // 2 * 40, y % 2 * 5.5]), y)


@pytest.mark.parametrize("columns", [1, 2, 30])
@pytest.mark.parametrize(("count", "size"), [(3, 8), (8, 200), (30, 40)])
@pytest.mark.parametrize("gap", [40, 1e3, 1e6])
def test_groups_are_found_however_far_apart_they_are(columns, count, size, gap):
    y = np.arange(count).repeat(size)
    assert_found(np.random.default_rng(0).normal(gap * y[:, None], size=(len(y), columns)), y)


def test_binary_data_keeps_its_points(random):
    y = random.integers(3, size=6000)
    assert_found((random.random((3, 40)) < 0.5)[y] ^ (random.random((6000, 40)) < 0.05), y)


def test_real_cytometry(real_data):
    with np.load(real_data / "labelled/cytometry/mem_pbmc.npz") as data:
        labels = StrataSCAN().fit_predict(data["X"])
        assert score(data["y"], labels, unlabelled="drop").target_f1 > 0.8


def test_a_rare_population_at_the_fine_level(real_data):
    with np.load(real_data / "labelled/cytometry/nilsson_rare.npz") as data:
        parts = StrataSCAN().fit(data["X"]).subclusters(data["X"])
        assert parts.max() < 100
        assert score(data["y"], parts).target_f1 > 0.45
