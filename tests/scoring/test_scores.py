from math import isnan

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import adjusted_mutual_info_score, adjusted_rand_score

from stratascan.core.errors import InputError
from stratascan.scoring import TargetScore, auction, overlap, score

A = [0, 0, 0, 0, 1, 1, 1, -1, -1, -1], [0, 0, 0, -1, 1, 1, 2, 1, -1, -1]
B = [0] * 6 + [1] * 4 + [-1, -1], [0] * 10 + [1, 1]
WORKED = {
    "target_f1": (16 / 21, 3 / 8),
    "purity": (5 / 6, 3 / 10),
    "coverage": (17 / 24, 1 / 2),
    "discovery_rate": (1 / 2, 0),
    "weighted_f1": (38 / 49, 9 / 20),
    "background_f1": (2 / 3, 0),
    "pairwise_f1": (8 / 15, 42 / 67),
    "pairwise_precision": (4 / 6, 21 / 46),
    "pairwise_recall": (4 / 9, 1),
    "mean_fragments": (1.5, 1),
    "extra_fragments": (1, 0),
    "merged_clusters": (0, 1),
    "noise_loss": (1 / 8, 0),
    "unmatched_clusters": (1, 1),
    "background_only_clusters": (0, 1),
    "n_clusters": (3, 2),
}
pairs = st.lists(st.tuples(st.integers(-1, 4), st.integers(-1, 6)), min_size=1, max_size=60)


@pytest.mark.parametrize("name", WORKED)
def test_worked_examples(name):
    assert (getattr(score(*A), name), getattr(score(*B), name)) == pytest.approx(WORKED[name])


def test_a_merged_cluster_serves_one_target():
    assert score(*B).targets == (
        TargetScore(0, 6, 0, 0.6, 1.0, 0.75, False),
        TargetScore(1, 4, -1, 0.0, 0.0, 0.0, False),
    )


def test_drop_ignores_unlabelled_points_but_counts_every_cluster():
    assert score(*A, unlabelled="drop").targets[1].purity == 1
    dropped = score(*B, unlabelled="drop")
    assert dropped.n_clusters == 2 and isnan(dropped.background_f1)


def test_truth_without_targets_on_request():
    row = score([-1] * 4, [-1, -1, 0, 1], need_targets=False).as_row()
    assert (row["target_f1"], row["n_clusters"]) == (None, 2)
    assert row["background_f1"] == pytest.approx(2 / 3)


@pytest.mark.parametrize(
    ("truth", "undefined"),
    [
        ([0, 0, 1, 1, -1, -1], set()),
        ([0, 0, 0, 0, -1, -1], {"ari", "ami"}),
        ([0, 0, 0, 1, 1, 1], {"background_f1", "noise_aware_f1"}),
        (
            [0, 1, 2, 3, 4, -1],
            {"ari", "ami", "pairwise_f1", "pairwise_precision", "pairwise_recall"},
        ),
    ],
    ids=["all defined", "one target", "no background", "no pairs"],
)
def test_the_truth_alone_decides_which_scores_are_undefined(truth, undefined):
    for labels in (truth, [0] * 6, [-1] * 6, range(6)):
        scores = score(truth, labels)
        assert {name for name, value in scores.as_row().items() if value is None} == undefined
        assert all(isnan(getattr(scores, name)) for name in undefined)


def test_everything_unassigned():
    scores = score([0, 1, -1, -1], [-1] * 4)
    assert (scores.target_f1, scores.n_clusters, scores.background_f1) == (0, 0, 2 / 3)


def assert_agrees_with_scikit_learn(truth, labels):
    scores, signal = score(truth, labels), (truth[truth >= 0], labels[truth >= 0])
    assert scores.ari == pytest.approx(adjusted_rand_score(*signal))
    assert scores.ami == pytest.approx(adjusted_mutual_info_score(*signal), abs=1e-8)


@given(pairs)
def test_ari_and_ami_on_small_tables(rows):
    assert_agrees_with_scikit_learn(*np.array([(0, 0), (0, 0), (1, 0), *rows]).T)


def test_ari_and_ami_on_large_cells():
    rng = np.random.default_rng(0)
    truth = rng.geometric(0.4, 20_000) - 2
    assert_agrees_with_scikit_learn(truth, truth + rng.geometric(0.3, 20_000) - 1)


@given(pairs)
def test_sparse_matching_and_huge_labels_change_nothing(rows):
    truth, labels = np.array([(0, 0), *rows]).T
    expected = score(truth, labels)
    assert score(truth, np.where(labels < 0, -1, labels << 58)).as_row() == expected.as_row()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(overlap, "_DENSE_LIMIT", 0)
        assert score(truth, labels).target_f1 == pytest.approx(expected.target_f1)


def unrelated(n_labels):
    return np.random.default_rng(0).integers(n_labels, size=(2, 20 * n_labels))


def test_the_auction_finds_the_best_matching_of_unrelated_labels(monkeypatch):
    expected = score(*unrelated(1000)).target_f1
    monkeypatch.setattr(overlap, "_DENSE_LIMIT", 0)
    assert score(*unrelated(1000)).target_f1 == pytest.approx(expected, abs=1e-9)


def test_matching_takes_linear_work_in_short_steps_that_ctrl_c_can_part(monkeypatch):
    bid, steps = auction._bid, []
    monkeypatch.setattr(auction, "_EDGES_PER_CALL", 100_000)
    monkeypatch.setattr(auction, "_bid", lambda *state: steps.append(1) or bid(*state))
    score(*unrelated(5_000))
    third = len(steps)
    score(*unrelated(15_000))
    assert 2 * third < len(steps) - third < 5 * third  # Quadratic work would take nine times.


@pytest.mark.parametrize(
    ("truth", "labels", "message"),
    [
        ([0, 1], [0], "2 rows"),
        ([0, 1], [0, 0.5], "row 1 is 0.5"),
        ([0, 1], [0, np.nan], "row 1 is nan"),
        ([0, -2], [0, 0], "row 1 is -2"),
        (["a"], [0], "such as 'a'"),
        ([-1, -1], [0, 0], "no targets"),
        ([], [], "vector"),
    ],
)
def test_bad_labels_are_refused(truth, labels, message):
    with pytest.raises(InputError, match=message):
        score(truth, labels)
