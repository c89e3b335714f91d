import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stratascan.analysis.stream import summary
from stratascan.analysis.stream.rare_groups import Lookout
from stratascan.analysis.stream.summary import KEPT, Summary, condensed, merged


@given(st.integers(0, 2**32), st.integers(1, 40), st.booleans())
def test_a_merged_summary_keeps_counts_and_ranks(seed, chunks, drifts):
    rng = np.random.default_rng(seed)
    groups = rng.choice([-1, 0, 7], 20_000, p=[0.01, 0.2, 0.79])
    values = rng.standard_cauchy((20_000, 2))
    values = np.sort(values, axis=0) if drifts else values
    parts = np.split(np.arange(20_000), np.sort(rng.integers(20_000, size=chunks - 1)))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(summary, "_FAN_IN", 3)
        found = merged(condensed([Summary(groups[p], np.ones(len(p)), values[p])]) for p in parts)
    assert 0 < found.rank_error < 0.01
    for group in (-1, 0, 7):
        own, kept = np.sort(values[groups == group], axis=0), found.groups == group
        assert round(found.weights[kept].sum()) == len(own)
        if len(own) <= KEPT:
            assert np.array_equal(np.sort(found.values[kept], axis=0), own)
        else:
            ranks = (own < np.median(found.values[kept], axis=0)).sum(axis=0)
            assert np.all(np.abs(ranks - len(own) / 2) <= found.rank_error * len(own) + 1)


@pytest.mark.parametrize(
    ("law", "width", "place", "spread"),
    [("normal", 2, 9, 1), ("normal", 8, 5, 1), ("random", 4, 0.5, 0.002)],
)
def test_the_lookout_finds_a_rare_group_and_no_other(law, width, place, spread):
    rng = np.random.default_rng(0)
    rows, draws = getattr(rng, law)(size=(60_000, width)), rng.random(60_000)
    rows[:100], sampled = rng.normal(place, spread, (100, width)), draws < 0.04
    lookout, others = Lookout.of(rows[sampled], 0.04, 1), np.flatnonzero(~sampled)
    groups = lookout.groups(rows[others], lookout.suspects(rows[others], draws[others]))
    found = others[np.unique(np.concatenate([members for members, _ in groups]))]
    assert np.sum(found < 100) > 80 and np.sum(found >= 100) < 10


def test_a_sample_of_few_distinct_rows_has_no_lookout():
    assert Lookout.of(np.arange(4000).reshape(-1, 2) % 6, 0.01, 1) is None
