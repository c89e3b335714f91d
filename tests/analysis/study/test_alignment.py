import numpy as np
import pytest
from scipy.stats import ks_2samp

from stratascan import StrataSCAN, score
from stratascan.analysis.study.alignment import (
    align_batches,
    align_to_model,
    even_sample,
    guess_batches,
)
from stratascan.analysis.study.matching import Batch, match_populations
from stratascan.analysis.study.resemblance import Yardstick, faint_column, ranges

CENTRES = 4.0 * np.array(
    [[1, 1, 0, 0, 0], [1, 0, 1, 0, 0], [0, 0, 0, 1, 0], [0, 0, 0, 0, 0], [1, 0, 0, 1, 1]]
)


def batch(sizes, gain=1.0, bend=0.0, seed=0):
    """Rows and their populations, with each column stretched and bent by its own amount."""
    truth = np.repeat(np.arange(len(sizes)), sizes)
    rows = np.random.default_rng(seed).normal(CENTRES[truth], 0.3)
    signs = np.array([1, -1, 1, -1, 1])
    return rows * gain**signs + bend * signs * np.cos(rows / 2) ** 2, truth


@pytest.fixture(scope="module")
def study():
    """Unlike abundances in three batches, of which only one has the last population."""
    made = {
        "a": batch([700, 300, 100, 400]),
        "b": batch([150, 400, 700, 200, 50], 1.25, 0.8, seed=1),
        "c": batch([300, 700, 300, 200], 0.8, -0.8, seed=2),
    }
    rows = {name: own for name, (own, _) in made.items()}
    return rows, np.concatenate([truth for _, truth in made.values()]), align_batches(rows)


def test_batches_share_their_populations_and_keep_their_own(study):
    rows, truth, alignment = study
    moved = np.vstack([alignment[name].apply(own) for name, own in rows.items()])
    assert score(truth, StrataSCAN().fit_predict(np.vstack(list(rows.values())))).target_f1 < 0.9
    assert min(target.f1 for target in score(truth, StrataSCAN().fit_predict(moved)).targets) > 0.97


def test_a_row_moves_alike_in_any_chunk_and_a_gap_stays_a_gap(study):
    rows, _, alignment = study
    name = list(alignment)[-1]
    whole = alignment[name].apply(rows[name])
    assert not np.allclose(whole, rows[name])
    np.testing.assert_allclose(alignment[name].apply(rows[name][::-7]), whole[::-7], atol=1e-12)
    gapped = rows[name][:3].copy()
    gapped[1, 2] = np.nan
    assert np.array_equal(np.isnan(alignment[name].apply(gapped)), np.isnan(gapped))


def test_the_order_of_rows_and_batches_does_not_matter(study):
    rows, _, alignment = study
    assert align_batches({name: rows[name][::-1] for name in reversed(rows)}) == alignment


def test_halves_of_one_batch_are_left_as_they_are():
    rows = batch([900, 600, 300, 200])[0]
    _, move = align_batches({"even": rows[::2], "odd": rows[1::2]}).values()
    assert move.warp is None
    assert move.own_share == 0


def test_two_populations_that_each_lack_a_counterpart_stay_apart():
    (ours, truth), (theirs, _) = batch([400, 400, 0, 400, 300], 1.2), batch([400, 400, 300, 400])
    alignment = align_to_model({"new": ours}, theirs)
    assert alignment["new"].own_share == pytest.approx(0.2, abs=0.01)
    assert np.median(alignment["new"].apply(ours)[truth == 4, 4]) > 3


def test_a_pile_of_zeros_is_spread_and_not_moved_whole():
    (piled, _), (spread, _) = batch([800, 800]), batch([800, 800], seed=1)
    piled[:, 4], spread[:, 4] = piled[:, 4].clip(0), spread[:, 4] + 2
    moved = align_to_model({"new": piled}, spread)["new"].apply(piled)[:, 4]
    levels = [0.1, 0.3, 0.5, 0.9]
    assert np.quantile(moved, levels) == pytest.approx(np.quantile(spread[:, 4], levels), abs=0.05)


@pytest.mark.parametrize("column", [0, 4])
def test_a_pile_is_spread_evenly_when_only_some_rows_of_its_batch_are_looked_at(column):
    rng, truth = np.random.default_rng(0), np.arange(12_000) % 2
    piled, spread = rng.normal(4 * np.eye(5)[1 + truth], 0.3, (2, len(truth), 5))
    piled[:, column], spread[:, column] = piled[:, column].clip(0), spread[:, column] + 2
    moved = align_to_model({"new": piled}, spread[:2000])["new"].apply(piled)[:, column]
    assert ks_2samp(moved, spread[:, column]).statistic < 0.04
    assert np.unique(moved.round(3), return_counts=True)[1].max() < 0.005 * len(moved)


def test_samples_are_grouped_by_their_shifts_and_not_by_their_abundances():
    sizes = [[200, 100, 100], [100, 100, 200], [150, 200, 50]]
    samples = [batch(own, seed=n)[0] + 2 * (n % 2) for n, own in enumerate(2 * sizes)][:5]
    assert guess_batches([*samples, samples[0][:3]]) == [[0, 2, 4, 5], [1, 3]]
    assert guess_batches(samples[:1]) == [[0]]


def test_a_marker_that_has_lost_only_its_dim_rows_has_not_failed():
    rows = batch([300, 300, 0, 100])[0]
    assert faint_column(rows[:600], ranges(rows)) is None
    assert faint_column(rows[300:], ranges(rows)) == 1


def test_a_shift_wider_than_the_gaps_between_populations_is_found():
    (rows, _), (reference, _) = batch([200, 900, 300, 500]), batch([900, 200, 500, 300], seed=1)
    moved = align_to_model({"far": rows + 30}, reference)["far"].apply(rows + 30)
    assert np.abs(moved - rows).mean() < 0.1


def test_a_raised_background_does_not_match_a_population_to_a_small_neighbour():
    """Dim values rise by over 2 and bright ones stay, so no shift suits both."""
    rng, truth = np.random.default_rng(0), np.repeat(np.arange(5), [900, 400, 400, 400, 60])
    centres = 5.0 * np.eye(5)[:, :4]
    centres[4] = [5, 1.5, 1.5, 1.5]
    reference, rows = (rng.normal(centres[truth], 0.25) for _ in range(2))
    raised = np.arcsinh(np.sinh(rows) + 5 * rng.lognormal(0, 0.2, rows.shape))
    matches = match_populations(Batch(raised, truth), Batch(reference, truth))
    assert {(truth[ours[0]], truth[theirs[0]]) for ours, theirs in matches} >= {
        (own, own) for own in range(4)
    }


def test_a_group_of_outliers_does_not_hide_a_shift():
    (rows, _), (reference, _) = batch([500, 500, 500]), batch([500, 500, 500], seed=1)
    reference[:40, 0] = np.random.default_rng(0).normal(1e5, 1e4, 40)
    moved = align_to_model({"new": rows + 1}, reference)["new"].apply(rows + 1)
    assert np.abs(moved - rows).mean() < 0.1


@pytest.mark.parametrize("noise", [0.1, 0.5])
def test_a_batch_whose_stain_has_failed_is_named_and_is_not_the_reference(noise):
    (sound, _), (failed, _) = batch([400] * 4), batch([400] * 4, seed=1)
    failed[:, 0] = np.random.default_rng(0).normal(0, noise, len(failed))
    alignment = align_batches({"sound": sound, "failed": failed})
    assert (alignment["failed"].onto, alignment["failed"].faint_column) == ("sound", 0)
    assert alignment["sound"].faint_column is None


def test_an_even_sample_skips_incomplete_rows():
    rows = np.arange(2000.0).reshape(-1, 2)
    rows[::2, 0] = np.nan
    some = even_sample(rows, 200)
    assert len(np.unique(some[:, 0])) == 200
    assert some.mean() == pytest.approx(1000, abs=100)


def test_the_batches_of_a_real_study_mix(real_data):
    with np.load(real_data / "study/multicenter_12.npz") as study:
        rows, batches = np.arcsinh(study["X"][::3] / 5.0), study["batch"][::3]
        truth = study["y"][::3]
    alignment = align_batches({str(own): rows[batches == own] for own in (0, 1)})
    for own in (0, 1):
        rows[batches == own] = alignment[str(own)].apply(rows[batches == own])
    for gate in range(4):
        medians = [np.median(rows[(truth == gate) & (batches == own)], axis=0) for own in (0, 1)]
        assert np.abs(np.subtract(*medians))[1:].max() < 0.4  # CCR6+ cells differ in number.


def test_a_few_familiar_rows_are_no_poor_fit():
    labels = np.arange(2000) % 20
    rows = np.random.default_rng(0).normal(10.0 * labels[:, None], 1, (2000, 2))
    yardstick = Yardstick(rows, labels)
    assert not yardstick.measure(rows[:3], labels[:3], rows[:3]).is_poor
    assert yardstick.measure(rows[::20], labels[::20], rows).is_poor
