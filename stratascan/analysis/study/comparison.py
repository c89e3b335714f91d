"""Which populations differ in abundance between conditions. Samples are the replicates.

This is the test of propeller (Phipson et al. 2022): a linear model of each population's log odds,
with the variances moderated as in limma (Smyth 2004).
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
import scipy  # Its slow parts load on first use.

from stratascan.analysis.study.sheet import Sample, Study
from stratascan.core.arrays import Floats, Ints

DISCOVERY = 0.05
"""The adjusted p-value below which a difference is pointed out."""
CONFOUNDED = "condition and batch coincide"
TOO_FEW = "too few samples"
_MOST_FREEDOM = 2.0
"""Of the prior. A few populations may have like variances by chance, and trusting that gives too
many discoveries in small studies."""


@dataclass(frozen=True)
class Contrast:
    """``condition`` against ``reference``. The arrays run over the populations, and are NaN where
    there is no answer. An effect is the log2 of the ratio of the odds that a row is in it."""

    condition: str
    reference: str
    design: str
    """The terms of the model, or why there is no test."""
    share: Floats
    reference_share: Floats
    effect: Floats
    low: Floats
    high: Floats
    p: Floats
    p_adjusted: Floats


def compare(study: Study, counts: Ints) -> list[Contrast]:
    """Each condition against each earlier one. ``counts`` is samples by populations."""
    counted = counts.sum(axis=1) > 0
    samples = [sample for sample, kept in zip(study.samples, counted, strict=True) if kept]
    if len(study.levels("subject")) == 1:  # Then the question is about this one subject.
        samples = [replace(sample, subject=None) for sample in samples]
    contrasts = []
    for pair in combinations(dict.fromkeys(filter(None, (s.condition for s in samples))), 2):
        rows = [row for row, sample in enumerate(samples) if sample.condition in pair]
        contrasts.append(_contrast([samples[row] for row in rows], counts[counted][rows], *pair))
    p = np.array([contrast.p for contrast in contrasts])
    if (tested := np.isfinite(p)).any():
        p[tested] = scipy.stats.false_discovery_control(p[tested])
    return [replace(old, p_adjusted=new) for old, new in zip(contrasts, p, strict=True)]


def _contrast(samples: list[Sample], counts: Ints, reference: str, condition: str) -> Contrast:
    totals = counts.sum(axis=1, keepdims=True)
    # Half a row is added in proportion to the sample, so that all zeros are equal.
    shares = (counts / totals + 0.5 / totals.mean()) / (1 + 1 / totals.mean())
    treated = np.array([sample.condition == condition for sample in samples])
    pooling, others, terms = _design(samples)
    odds, tested = pooling @ scipy.special.logit(shares) / np.log(2), pooling @ treated
    # What the other terms leave of the condition and of the odds (Frisch, Waugh and Lovell).
    leftover = np.eye(len(others)) - others @ np.linalg.pinv(others)
    tested, odds, freedom = leftover @ tested, leftover @ odds, round(np.trace(leftover)) - 1
    effect = margin = p = np.full(counts.shape[1], np.nan)
    if (information := tested @ tested) < 1e-9:
        terms = CONFOUNDED
    else:
        effect = np.round(tested @ odds / information, 14) + 0.0  # No 1e-30 or -0 for none.
        if freedom < 1:
            terms = TOO_FEW
        else:
            variances = ((odds - np.outer(tested, effect)) ** 2).sum(axis=0) / freedom
            variances, freedom = moderated(variances, freedom)
            error = np.sqrt(variances / information)
            margin = error * scipy.stats.t.ppf(0.975, freedom)
            p = 2 * scipy.stats.t.sf(np.abs(effect) / error, freedom)
    ours, theirs = ((counts / totals)[side].mean(axis=0) for side in (treated, ~treated))
    low, high = effect - margin, effect + margin
    return Contrast(condition, reference, terms, ours, theirs, effect, low, high, p, p)


def _design(samples: list[Sample]) -> tuple[Floats, Floats, str]:
    """The matrix that averages a subject's samples in one condition, since they are not
    independent; for those averages, the terms beside the condition; and the terms' names."""
    repeats = defaultdict(list)
    for row, sample in enumerate(samples):
        repeats[sample.subject or row, sample.condition].append(row)
    pooling = np.array(
        [np.isin(range(len(samples)), rows) / len(rows) for rows in repeats.values()]
    )
    subjects = [subject for subject, _ in repeats]
    terms, others = ["condition"], pooling @ _indicators([sample.batch for sample in samples])
    if others.shape[1] > 1:
        terms.append("batch")
    # A term for each subject discards the unpaired ones, so it must not be most of them.
    if 2 * sum(subjects.count(subject) > 1 for subject in subjects) > len(subjects):
        terms.append("subject")
        others = np.hstack([others, _indicators(subjects)])
    return pooling, others, " + ".join(terms)


def _indicators(levels: Sequence[object]) -> Floats:
    return np.array([[level == one for one in dict.fromkeys(levels)] for level in levels], float)


def moderated(variances: Floats, freedom: float) -> tuple[Floats, float]:
    """The variances drawn towards their common prior, and their degrees of freedom.

    One that is zero says nothing, and becomes NaN.
    """
    variances = np.where(variances > 1e-20, variances, np.nan)
    logs = np.log(variances[np.isfinite(variances)])
    if len(logs) < 3:  # Two shares are one and its complement.
        return variances, freedom
    excess = logs.var(ddof=1) - scipy.special.polygamma(1, freedom / 2)

    def surplus(prior: float) -> float:
        return float(scipy.special.polygamma(1, prior / 2) - excess)

    prior = _MOST_FREEDOM
    if surplus(prior) < 0:
        prior = scipy.optimize.brentq(surplus, 1e-3, _MOST_FREEDOM)
    bias, prior_bias = (scipy.special.digamma(n / 2) - np.log(n / 2) for n in (freedom, prior))
    typical = np.exp(logs.mean() - bias + prior_bias)
    pooled = (prior * typical + freedom * variances) / (prior + freedom)
    return pooled, min(prior + freedom, freedom * len(logs))
