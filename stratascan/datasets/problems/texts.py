"""Embedded texts: unit vectors that are sums of words. Several unlike recipes, so that a rule
cannot lean on the quirks of one."""

import numpy as np
from numpy.random import Generator
from scipy.sparse import csr_array

from stratascan.core.arrays import Floats, Ints
from stratascan.datasets.problems.draws import (
    Problem,
    class_means,
    directions,
    drawn_together,
    group_sizes,
    log_uniform,
    one_of,
    stack,
    unit_rows,
    whole,
    with_background,
    with_variants,
)


def topics(rng: Generator, n: int) -> Problem:
    """Words of the topic's own, a theme's, a kindred topic's, and common ones.
    A few broad topics have many themes each, and many narrow ones have few."""
    columns, broad = one_of(rng, 64, 128, 128, 192), rng.random() < 0.3
    count = int(log_uniform(rng, 2, 21) if broad else max(8, n / log_uniform(rng, 14, 130)))
    sizes = group_sizes(rng, n, count, one_of(rng, 0, 0, 0.3, 0.4 if broad else 1.2), 3)
    words = directions(rng, columns, rng.uniform(0.05, 0.35))

    def sentences(vocabulary: Floats, size: int) -> Floats:
        """Sums of a few words each."""
        picks = _by_zipf(rng, len(vocabulary), size * length)
        counts = np.ones(len(picks)), picks, np.arange(size + 1) * length
        return csr_array(counts, (size, len(vocabulary))) @ vocabulary / np.sqrt(length)

    families = np.sort(rng.integers(count // whole(rng, 3, 14) + 1, size=count))
    shared = words(12 * (families[-1] + 1)).reshape(-1, 12, columns)
    keyed, themed = rng.uniform(0.4, 1.1), rng.uniform(0.3, 1.1)
    kin, length = rng.uniform(0, 0.6) if broad else rng.uniform(0.3, 2), whole(rng, 2, 7)
    graded, theme_size = rng.uniform(0, 0.8 if broad else 1.2), log_uniform(rng, 3, 20)
    groups = []
    for size, family in zip(sizes, shared[families], strict=True):
        themes = max(1, int(size / theme_size * rng.lognormal(0, 0.4)))
        keys = words(int(log_uniform(rng, 10, 100) if broad else log_uniform(rng, 3, 15)))
        axes = words(whole(rng, 2, 12 if broad else 5))
        subjects = words(themes) + rng.normal(size=(themes, len(axes))) @ axes * rng.uniform(0, 0.5)
        theme = rng.choice(themes, size, p=rng.dirichlet(np.full(themes, 0.8)))
        texts = (
            keyed * sentences(keys, size)
            + kin / 2 * sentences(family, size)
            + themed * unit_rows(subjects)[theme] * rng.lognormal(0, 0.35, (size, 1))
            + graded * rng.normal(size=(size, len(axes))) @ axes / np.sqrt(len(axes))
        )
        groups.append((texts - texts.mean(axis=0)) * rng.lognormal(0, 0.15))
    X, y = stack(groups)
    # Turns of phrase that kindred topics share make small groups that cut across them.
    phrases = int(log_uniform(rng, 3, 30))
    phrase = words(phrases * len(shared))[
        families[y] * phrases + rng.integers(phrases, size=len(y))
    ]
    X += phrase * rng.exponential(rng.uniform(0, 0.25 if broad else 0.55), (len(y), 1))
    X += rng.uniform(0.1, 0.7) * sentences(words(300), len(y))
    X += rng.uniform(0.1, 0.5) * words(len(y)) * rng.lognormal(0, 0.35, (len(y), 1))
    domains = words(len(shared))[families // whole(rng, 1, 5)] * rng.uniform(0, 0.7)
    centres = words(count) * rng.lognormal(0, 0.3, (count, 1))
    centres += (shared[families, 0] + domains) * kin
    # Some texts are partly about a kindred topic, and borrow the wording of one of its texts.
    kindred = (y + rng.choice([-2, -1, 1, 2], len(y))) % count
    borrowed = (np.cumsum(sizes) - sizes)[kindred] + rng.integers(sizes[kindred])
    blend = rng.beta(0.5, log_uniform(rng, 1.2, 8), (len(y), 1))
    X += blend * (X[borrowed] - X + (centres[kindred] - centres[y]) * (0.4 if broad else 1))
    explained = (0.035 * np.log(2 * count), 0.5) if broad else (0.055 * np.log(count), 0.7)
    strays = log_uniform(rng, one_of(rng, 0.03, 0.15, 0.22), 0.33 if broad else 0.52)
    # Plain texts crowd the middle of their topic, and odd ones hardly name it.
    oddness = rng.beta(2, 2, (len(y), 1))
    X *= np.exp(oddness * rng.uniform(0, 0.7 if broad else 1.5))
    aptness = 1 - oddness**2 * rng.uniform(0.2, 0.8)
    rest = with_variants(rng, Problem(X, y), rng.uniform(0, 0.6))
    X = unit_rows(drawn_together(rng, centres[y] * aptness, rest, strays, explained))
    others = int(n * one_of(rng, 0, 0, 0, rng.uniform(0, 0.3)))
    loose = sentences(words(others + 1), others) + words(others) + 0.6 * rng.choice(X, others)
    X, y = with_background(Problem(X, y), unit_rows(loose))
    return Problem(unit_rows(X + words(1) * rng.uniform(0, 0.7)), y)


def requests(rng: Generator, n: int) -> Problem:
    """Short sentences that say a few things each, in varying words. Kindred classes say some of the
    same things, and the sentences of one class gather by their wording."""
    words = directions(rng, one_of(rng, 128, 192), rng.uniform(0.05, 0.3))
    count, scatter = max(4, int(n / log_uniform(rng, 12, 120))), one_of(rng, 0, 0, 0.3, 0.5, 1.3)
    y = np.repeat(np.arange(count), group_sizes(rng, n, count, scatter, 3))
    n, per_domain = len(y), log_uniform(rng, 2, 30)
    domains = rng.integers(int(count / per_domain) + 1, size=count)

    def said(meanings: Floats, meant: Ints, variety: float) -> Floats:
        """One of eight synonyms of each meaning, the first most often."""
        synonyms = unit_rows(meanings.repeat(8, axis=0) + variety * words(8 * len(meanings)))
        return synonyms[8 * meant + _by_zipf(rng, 8, n)]

    variety, omitted = rng.uniform(0.3, 1.1), rng.uniform(0, 0.3)
    X = said(words(count), y, variety) * rng.lognormal(0, 0.25, (count, 1))[y]
    X *= rng.beta(rng.uniform(1.5, 5), 1, (n, 1))
    pool = int(per_domain * rng.uniform(0.5, 2)) + 3
    common = words(int(domains.max()) + 1).repeat(pool, axis=0) * rng.uniform(0, 0.7)
    common, kin = unit_rows(common + words(len(common))), log_uniform(rng, 0.35, 1.2)
    for _ in range(whole(rng, 1, 4)):
        meant = (pool * domains + _by_zipf(rng, pool, count))[y]
        meant = np.where(rng.random(n) < omitted, pool * domains[y] + _by_zipf(rng, pool, n), meant)
        X += kin * said(common, meant, variety)
    # A class has a few usual cases, and names things from an open list, such as towns.
    cases = int(log_uniform(rng, 2, 12))
    details = said(words(count * cases), cases * y + _by_zipf(rng, cases, n), 0.5)
    details *= rng.uniform(0.1, 0.7)
    axes = words(3 * count).reshape(count, 3, -1)[y] * rng.uniform(0, 0.4)
    details += np.einsum("ra,rac->rc", rng.normal(size=(n, 3)), axes)
    details += words(300)[_by_zipf(rng, 300, n)] * rng.uniform(0.2, 0.6)
    details += words(n) * rng.uniform(0.1, 0.6) * rng.lognormal(0, rng.uniform(0.3, 0.8), (n, 1))
    X += details * rng.lognormal(0, rng.uniform(0.1, 0.4), (count, 1))[y] * np.hypot(1, kin)
    # Some sentences are nearly those of another class of the domain.
    _blend(rng, X, domains[y], (0.1, 0.8), 1.7)
    varied = with_variants(rng, Problem(unit_rows(X), y), rng.uniform(0.1, 0.6))
    others = int(n * one_of(rng, 0, 0, 0, rng.uniform(0, 0.3)))
    loose = words(others) + 0.4 * words(20)[_by_zipf(rng, 20, others)]
    rows, truth = with_background(varied, loose + 0.5 * unit_rows(rng.choice(varied.X, others)))
    return Problem(unit_rows(unit_rows(rows) + words(1) * rng.uniform(0, 0.7)), truth)


def news(rng: Generator, n: int) -> Problem:
    """Reports of events. An event mixes a few subjects, most of them from its own section, so a
    section is a loose federation with clear parts."""
    words = directions(rng, one_of(rng, 128, 192), rng.uniform(0.05, 0.3))
    count = int(log_uniform(rng, 2, 22))
    y = np.repeat(np.arange(count), group_sizes(rng, n, count, one_of(rng, 0, 0, 0.5), 30))
    n, each = len(y), int(log_uniform(rng, 3, 20))
    most = max(3, int(n / count / log_uniform(rng, 1, 5)))
    ranks = (most * rng.random(n) ** rng.uniform(1, 1.8)).astype(np.int64)
    known, events = np.unique(most * y + ranks, return_inverse=True)
    subjects, sections = words(count * each), known // most
    own = each * sections + _by_zipf(rng, each, 3 * len(known)).reshape(3, -1)
    foreign = rng.random(own.shape) < np.array([[0.1], [0.5], [1]]) * rng.uniform(0.2, 0.9)
    mixed = np.where(foreign, rng.integers(len(subjects), size=own.shape), own)
    shares = -np.sort(-rng.dirichlet(np.full(3, log_uniform(rng, 0.4, 3)), len(known)))
    about = unit_rows(np.einsum("es,sec->ec", shares, subjects[mixed])) * rng.uniform(0.3, 0.8)
    X = (about + words(len(known)) * rng.uniform(0.3, 0.8))[events]
    X += words(200)[_by_zipf(rng, 200, n)] * rng.uniform(0.1, 0.5)
    X += words(n) * rng.uniform(0.4, 0.9) * rng.lognormal(0, rng.uniform(0.2, 0.4), (n, 1))
    centres = words(count)[y] * rng.beta(3, rng.uniform(0.5, 2), (len(known), 1))[events]
    strays, explained = log_uniform(rng, 0.07, 0.3), (0.015 * np.log(2 * count), 0.3)
    X = drawn_together(rng, centres, Problem(X, y), strays, explained)
    # Some reports belong in one section as well as in another.
    y = np.where(rng.random(n) < rng.uniform(0, 0.08), rng.permutation(y), y)
    return Problem(unit_rows(unit_rows(X) + words(1) * rng.uniform(0, 0.5)), y)


def wordings(rng: Generator, n: int) -> Problem:
    """Requests that are put in a few clearly different ways, each with variants of its own. The
    wordings are often as clear as the classes, which hold about half of the variance."""
    words = directions(rng, one_of(rng, 96, 128), rng.uniform(0.1, 0.3))
    count = int(np.clip(n / log_uniform(rng, 25, 200), 4, 200))
    sizes = group_sizes(rng, n, count, one_of(rng, 0, 0, 0.3, 0.5, 1.3), 3)
    y = np.repeat(np.arange(count), sizes)
    families = np.sort(rng.integers(int(count / log_uniform(rng, 1.5, 10)) + 1, size=count))
    kin = words(count)[families] + rng.uniform(0, 0.8) * words(count)[families // 3]
    centres = words(count) * rng.lognormal(0, 0.25, (count, 1))
    centres += kin * rng.uniform(0.3, 1.6) * rng.lognormal(0, 0.3, (count, 1))
    centres = unit_rows(centres) * rng.lognormal(0, 0.1, (count, 1))
    # Each wording is divided again, by phrases that kindred classes partly share.
    n, common, levels = len(y), rng.uniform(0, 0.7), [y]
    X: Floats = np.zeros((n, centres.shape[1]))
    scales = rng.lognormal(0, 0.15, (count, 1))[y]
    for weight in rng.uniform([0.6, 0.4, 0.2], [1, 0.9, 0.6]) * rng.uniform(0.6, 1.2):
        ways = whole(rng, 3, 12)
        _, first, parts = np.unique(ways * levels[-1] + _by_zipf(rng, ways, n), True, True)
        phrases = words(8 * count)[8 * families[y[first]] + _by_zipf(rng, 8, len(first))]
        own = unit_rows(common * phrases + (1 - common) * words(len(first)))
        X += weight * (own * rng.lognormal(0, 0.35, (len(first), 1)))[parts] * scales
        scales *= rng.lognormal(0, 0.15, (len(first), 1))[parts]
        levels.append(parts)
    axes = words(3 * count).reshape(count, 3, -1)[y] * rng.uniform(0.1, 0.35)
    details = np.einsum("ra,rac->rc", rng.normal(size=(n, 3)), axes)
    details += words(200)[_by_zipf(rng, 200, n)] * rng.uniform(0.15, 0.45)
    details += words(n) * rng.uniform(0.35, 0.65) * rng.lognormal(0, rng.uniform(0.25, 0.5), (n, 1))
    X += details * scales
    _blend(rng, X, y, (0.1, 0.6), 2.5)
    X = with_variants(rng, Problem(X, y), rng.uniform(0, 0.4)).X
    X -= class_means(X, y) * rng.uniform(0, 0.5)
    # Some wordings would suit a kindred class nearly as well.
    others = (y + rng.choice([-2, -1, 1, 2], n)[levels[2]]) % count
    drift = rng.beta(log_uniform(rng, 0.1, 0.9), 2, n)[levels[2]] * (
        families[others] == families[y]
    )
    meant = centres[y] + drift[:, None] * (centres[others] - centres[y])
    X += meant * np.sqrt(rng.uniform(0.5, 1.2) * X.var(axis=0).sum() / meant.var(axis=0).sum())
    _blend(rng, X, families[y], (0.08, 0.5), 2.5)
    return Problem(unit_rows(unit_rows(X) + words(1) * rng.uniform(0, 0.7)), y)


def vague_topics(rng: Generator, n: int) -> Problem:
    """Sayings and titles that hardly name their topic: up to half of their neighbours are of
    another, and the whole looks much like one hill."""
    words = directions(rng, one_of(rng, 128, 192), rng.uniform(0.05, 0.3))
    count = int(min(n / 50, log_uniform(rng, 3, 30)))
    y = np.repeat(np.arange(count), group_sizes(rng, n, count, one_of(rng, 0, 0, 0.4, 0.7), 20))
    n, each = len(y), int(log_uniform(rng, 5, 60))
    X = words(n) * rng.uniform(0.4, 0.9) * rng.lognormal(0, rng.uniform(0.05, 0.3), (n, 1))
    for _ in range(2):
        X += words(300)[rng.integers(300, size=n)] * rng.uniform(0.2, 0.5)
    vocabulary = words(each * count)
    for _ in range(whole(rng, 2, 5)):
        topic = np.where(rng.random(n) < rng.uniform(0, 0.6), rng.permutation(y), y)
        stress = rng.uniform(0.2, 0.5) * rng.lognormal(0, 0.25, (n, 1))
        X += vocabulary[each * topic + _by_zipf(rng, each, n)] * stress
    centres = (words(count) * rng.lognormal(0, 0.35, (count, 1)))[y]
    centres *= rng.beta(rng.uniform(0.8, 3), 1.5, (n, 1))
    rest = with_variants(rng, Problem(X, y), rng.uniform(0, 0.25))
    X = drawn_together(rng, centres, rest, rng.uniform(0.15, 0.55) * (1 - 1 / count), (0.01, 0.2))
    return Problem(unit_rows(unit_rows(X) + words(1) * rng.uniform(0, 0.5)), y)


def _blend(
    rng: Generator, X: Floats, families: Ints, boldness: tuple[float, float], restraint: float
) -> None:
    """Move each row towards another of its family, by a share that follows a beta law."""
    kindred = np.lexsort((rng.random(len(X)), families))
    shares = rng.beta(log_uniform(rng, *boldness), restraint, (len(X), 1))
    X[kindred] += shares * (X[np.roll(kindred, 1)] - X[kindred])


def _by_zipf(rng: Generator, count: int, size: int) -> Ints:
    """Ranks under ``count``, whose frequencies follow Zipf's law."""
    return ((count + 1.0) ** rng.random(size)).astype(np.int64) - 1
