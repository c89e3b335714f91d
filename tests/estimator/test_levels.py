"""Wide data with more than one clear level, or with hardly any."""

import numpy as np
import pytest

from stratascan import StrataSCAN, score
from stratascan.datasets.problems import families, texts


@pytest.mark.parametrize(
    ("kind", "least"),
    [(texts.wordings, 0.8), (texts.vague_topics, 0.8), (families.kindred_classes, 0.6)],
)
def test_classes_are_found_between_their_families_and_their_parts(kind, least):
    problems = (kind(np.random.default_rng(seed), 1200) for seed in range(8))
    scores = [score(y, StrataSCAN().fit_predict(X)).target_f1 for X, y in problems]
    assert np.mean(scores) > least


def test_a_few_real_intents_are_not_cut_into_their_wordings(real_data):
    with np.load(real_data / "labelled/text/banking77.npz") as data:
        X, y = data["X"], data["y"]
    draws = (np.isin(y, np.arange(first, 77, 10)) for first in range(5))
    scores = [score(y[kept], StrataSCAN().fit_predict(X[kept])).target_f1 for kept in draws]
    assert np.mean(scores) > 0.75
