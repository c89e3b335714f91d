"""Alignment and the comparison of conditions, on a real study and on generated ones."""

import time
from collections.abc import Iterator
from itertools import combinations

import numpy as np

from benchmarks.bench import SEED, Bench
from stratascan import StrataSCAN, score
from stratascan.analysis.study.alignment import align_batches
from stratascan.analysis.study.comparison import DISCOVERY, Contrast, compare
from stratascan.analysis.study.sheet import Sample, Study
from stratascan.report.formats import Table

_B_CELLS, _CD3 = 0, 6
_DRAWS = 36


def studies(bench: Bench) -> Iterator[Table]:
    rows = list(_generated(2 if bench.quick else 20))
    if bench.data_dir and (file := bench.data_dir / "study" / "multicenter_12.npz").exists():
        with np.load(file) as study:
            X = np.arcsinh(study["X"].astype(float) / 5)
            real = X, study["y"].astype(int), study["sample"], study["batch"]
        rows = [*_mixing(*real), *_keeping(*real), *_testing(*real), *rows]
    caption = "F1 and ARI are on the gated cells. Times are CPU seconds on one thread."
    yield Table(caption, ["Question", "Result"], rows, names=2)


def _aligned(X: np.ndarray, batches: np.ndarray) -> np.ndarray:
    alignment = align_batches({str(own): X[batches == own] for own in np.unique(batches)})
    moved = X.copy()
    for own in np.unique(batches):
        moved[batches == own] = alignment[str(own)].apply(X[batches == own])
    return moved


def _fit(X: np.ndarray) -> np.ndarray:
    return StrataSCAN(n_jobs=1).fit_predict(X)


def _scores(y: np.ndarray, labels: np.ndarray) -> tuple[float, float]:
    found = score(y[y >= 0], labels[y >= 0])
    return found.target_f1, found.ari


def _named_scores(y: np.ndarray, labels: np.ndarray) -> tuple[float, float]:
    """As after `relabel`, so that a cut finer than the gates costs nothing."""
    y, labels = y[y >= 0], labels[y >= 0]
    counts = np.zeros((labels.max() + 2, y.max() + 1), int)
    np.add.at(counts, (labels, y), 1)
    return _scores(y, np.where(labels < 0, -1, counts.argmax(axis=1)[labels]))


def _said(scores: list | tuple) -> str:
    return "F1 {:.3f}, ARI {:.3f}".format(*np.reshape(scores, (-1, 2)).mean(axis=0))


def _mixing(X, y, samples, batches) -> Iterator[list[str]]:
    yield ["12 CyTOF runs in two batches, not aligned", _said(_scores(y, _fit(X)))]
    start = time.process_time()
    moved = _aligned(X, batches)
    middle = time.process_time()
    labels = _fit(moved)
    times = f"{middle - start:.1f} s to align, {time.process_time() - middle:.1f} s to fit"
    yield ["The same, aligned", f"{_said(_scores(y, labels))}; {times}"]
    rng, runs = np.random.default_rng(SEED), np.unique(samples).reshape(2, -1)
    fours = [np.isin(samples, rng.permuted(runs, axis=1)[:, :2]) for _ in range(_DRAWS)]
    fits = [(y[own], _fit(_aligned(X[own], batches[own]))) for own in fours]
    found = [_scores(*fit) for fit in fits]
    extremes = f"F1 from {min(found)[0]:.2f} to {max(found)[0]:.2f}"
    yield [f"Two runs a batch, aligned (mean of {_DRAWS} draws)", f"{_said(found)}; {extremes}"]
    whole, small = _named_scores(y, labels), [_named_scores(*fit) for fit in fits]
    question = "All runs, and two a batch, with each cluster named by its commonest gate"
    yield [question, f"{_said(whole)}; {_said(small)}"]
    fours = [np.isin(samples, rng.permutation(own)[:4]) for own in runs for _ in range(6)]
    found = [_scores(y[own], _fit(X[own])) for own in fours]
    yield [f"Four runs of one batch (mean of {len(fours)} draws)", _said(found)]
    alone = [_scores(y[samples == own], _fit(X[samples == own])) for own in np.unique(samples)]
    yield ["Each run by itself (mean)", _said(alone)]


def _keeping(X, y, samples, batches) -> Iterator[list[str]]:
    rng, planted, moved = np.random.default_rng(SEED), [], 0
    for batch in np.unique(batches):
        own = X[batches == batch]
        moved += np.any(_aligned(own, rng.integers(2, size=len(own))) != own, axis=1).sum()
        chosen = rng.choice(np.flatnonzero((y == _B_CELLS) & (batches == batch)), 600, False)
        changed, truth = X.copy(), np.full(len(X), -1)
        changed[chosen, _CD3], truth[chosen] = rng.normal(4.6, 0.4, len(chosen)), 0
        planted.append(score(truth, _fit(_aligned(changed, batches))).target_f1)
    question = "600 B cells made CD3+ in one batch only, or in the other"
    yield [question, "F1 {:.3f} and {:.3f}".format(*planted)]
    yield ["Random halves of each batch, aligned to each other", f"{moved} rows move"]


def _testing(X, y, samples, batches) -> Iterator[list[str]]:
    rng, (names, runs) = np.random.default_rng(SEED), np.unique(samples, return_inverse=True)
    batch_of = [str(batches[samples == name][0]) for name in names]

    def test(labels: np.ndarray, runs: np.ndarray, treated: np.ndarray) -> Contrast:
        counts = np.zeros((len(names), labels.max() + 2), int)
        np.add.at(counts, (runs, labels), 1)
        facts = zip(map(str, treated), batch_of, strict=True)
        return compare(Study(tuple(Sample("", (), *own) for own in facts)), counts)[0]

    treated = np.arange(len(names)) % 2
    kept = (y != _B_CELLS) | (treated[runs] == 0) | (rng.random(len(y)) < 0.5)
    labels = _fit(_aligned(X[kept], batches[kept]))
    found, own = test(labels, runs[kept], treated), np.bincount(labels[y[kept] == _B_CELLS] + 1)
    effect, p = found.effect[own.argmax() - 1], found.p_adjusted[own.argmax() - 1]
    yield [
        "B cells halved in every other run (true effect -1)",
        f"{effect:.2f}, adjusted p {p:.1g}",
    ]
    labels = _fit(_aligned(X, batches))
    everyone = range(len(names))
    halves = [np.isin(everyone, own) for own in combinations(everyone, len(names) // 2) if 0 in own]
    adjusted = np.array([test(labels, runs, half).p_adjusted for half in halves])
    share = np.mean(np.any(adjusted < DISCOVERY, axis=1))
    question = f"All {len(halves)} ways to split the runs into two equal conditions"
    yield [question, f"{share:.1%} give any discovery at 5%"]


def _generated(count: int) -> Iterator[list[str]]:
    made = [_study(np.random.default_rng([SEED, seed]), counts=seed % 2) for seed in range(count)]
    yield [
        f"{count} generated studies, not aligned",
        _said([_scores(y, _fit(X)) for X, y, _ in made]),
    ]
    yield ["The same, aligned", _said([_scores(y, _fit(_aligned(X, own))) for X, y, own in made])]


def _study(rng: np.random.Generator, counts: bool) -> tuple[np.ndarray, ...]:
    """Three to five batches, each with its own abundances, and for each marker its own gain,
    background and power. Two have a population of their own."""
    width, batches = rng.choice([5, 8, 14, 30]), rng.integers(3, 6)
    shape = rng.integers(6, 15), width
    levels = rng.permutation(
        np.unique((rng.random(shape) < 0.35) * rng.choice([2.5, 5], shape), axis=0)
    )
    usual, parts = rng.lognormal(0, 1, len(levels)), []
    for batch in range(batches):
        shares = usual * rng.lognormal(0, 0.8, len(levels))
        shares[:2] = (np.arange(2) == batch) * shares[2:].sum() * rng.choice([0.01, 0.03, 0.2])
        y = rng.choice(len(levels), 24_000 // batches, p=shares / shares.sum())
        signal = np.sinh(rng.normal((levels + rng.normal(0, 0.2, levels.shape))[y], 0.35))
        gain, background, power = rng.lognormal([0, -1.2, 0], [0.55, 0.9, 0.08], (width, 3)).T
        mean = gain * np.abs(signal * (levels[y] > 0)) ** power + background
        seen = (
            rng.poisson(5 * mean) * rng.uniform(0.18, 0.22, mean.shape)
            if counts
            else rng.normal(mean, 0.45)
        )
        parts.append((np.arcsinh(seen), y, np.full(len(y), batch)))
    return tuple(map(np.concatenate, zip(*parts, strict=True)))
