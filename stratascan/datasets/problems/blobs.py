"""Compact groups of many laws, in any dimension."""

import numpy as np
from numpy.random import Generator
from scipy.spatial import KDTree

from stratascan.core.arrays import Floats
from stratascan.datasets.problems.draws import (
    Problem,
    background_share,
    bend,
    correlated,
    frame,
    group_sizes,
    in_noise,
    log_uniform,
    one_of,
    place_apart,
    stack,
    standard,
    unit_rows,
    whole,
)
from stratascan.datasets.problems.flaws import satellite

_COLUMNS = (1, 2, 2, 2, 2, 2, 2, 3, 3, 3, 4, 4, 5, 6, 8, 8, 10, 13, 16, 16, 24, 32, 48, 64, 128)
_LAWS = (
    ("normal",),
    ("normal",),
    ("normal",),
    ("normal", "heavy", "skewed"),
    ("heavy",),
    ("cusped", "cusped", "normal"),
    ("box", "ball", "normal"),
    ("heavy", "skewed", "lumpy"),
)


def blobs(rng: Generator, n: int) -> Problem:
    """From overlapping to far apart, and from alike to very unlike in size, shape and density."""
    columns = one_of(rng, *_COLUMNS[: -5 if n > 20_000 else None])
    share = background_share(rng, 0.55 if columns <= 3 else 0.45)
    n = max(int(n * (1 - share)), min(n, 150))
    most = 6 if columns == 1 else one_of(rng, 6, 12, 25, 150)
    count = int(min(max(2, n // one_of(rng, 10, 25)), log_uniform(rng, 2, most + 1)))
    sizes = group_sizes(rng, n, count, one_of(rng, 0, 0, 0.3, 0.7, 1.2, 1.8), 8)
    laws = one_of(rng, *_LAWS[: None if columns > 4 else -1])
    scatter = one_of(rng, 0, 0.2, 0.5, 0.9, 1.6) / columns**0.3
    decay, curved = one_of(rng, 0, 0, 0.3, 0.6, 1), one_of(rng, 0, 0, 0, 0.3, 0.6) * (columns > 1)
    uneven, common = one_of(rng, 0, 0, 0.1, 0.25) * (columns > 4), rng.random() < 0.3
    axes, groups = frame(rng, columns, columns), []
    for size in sizes:
        points = standard(rng, size, columns, one_of(rng, *laws))
        points *= np.arange(1, columns + 1) ** (-decay * rng.uniform(0.3, 1.7))
        points = bend(rng, points, curved) if curved else points
        if decay and not common:
            axes = frame(rng, columns, columns) if columns < 40 else axes[rng.permutation(columns)]
        groups.append(
            points @ axes * rng.lognormal(0, scatter) * rng.lognormal(0, uneven, (size, 1))
        )
    # The fewer its points, the wider the valley that a group needs.
    least = 1.1 + 3 / np.sqrt(np.median(sizes)) + log_uniform(rng, 0.08, one_of(rng, 1.5, 2, 12))
    least += 0.4 * ("box" in laws)
    bulk = one_of(rng, 0.01, 0.03, 0.06) * rng.random() * (columns > 4)
    groups = place_apart(rng, groups, least, one_of(rng, 1.1, 1.5, 2.5), bulk)
    if not share and count > 3 and rng.random() < 0.2:
        groups = _in_families(rng, groups)
    X, y = in_noise(rng, groups, share)
    if 4 <= columns <= 32 and not share and rng.random() < 0.3:
        X = warp(rng, X)
    elif columns >= 16 and rng.random() < 0.25:
        X -= X.mean(axis=0)
        X = unit_rows(X + frame(rng, 1, columns) * X.std() * np.sqrt(columns) * rng.uniform(0, 1.5))
    elif rng.random() < 0.06:
        X = correlated(rng, X)
    elif columns <= 8 and rng.random() < 0.08:  # Columns that say nothing about the groups.
        deviation = np.median([group.std(axis=0).mean() for group in groups])
        noise = standard(rng, len(y), whole(rng, 1, 12), one_of(rng, "normal", "box", "skewed"))
        X = np.hstack([X, noise * deviation * rng.uniform(0.2, 0.9)])
    return Problem(X, y)


def _in_families(rng: Generator, groups: list[Floats]) -> list[Floats]:
    """Copies of the first few groups, far from each other: near ones are still not one."""
    family = groups[: min(whole(rng, 2, 4), len(groups) // 2)]
    reach = np.linalg.norm(np.ptp(np.vstack(family), axis=0)) * log_uniform(rng, 1.2, 10)
    copies = min(whole(rng, 2, 6), len(groups) // len(family))
    columns = family[0].shape[1]
    way, turns = frame(rng, 1, columns), [frame(rng, columns, columns) for _ in range(copies)]
    return [
        group @ turns[copy] + 2 * copy * reach * way for copy in range(copies) for group in family
    ]


def packed(rng: Generator, n: int) -> Problem:
    """Many groups that fill a region and overlap, with shallow valleys and no background."""
    columns, count = one_of(rng, 2, 2, 2, 3), int(min(n / 60 + 3, log_uniform(rng, 4, 130)))
    side = int(np.ceil(count ** (1 / columns) * rng.uniform(1, 1.2)))
    sites = rng.permutation(np.indices([side] * columns).reshape(columns, -1).T)
    if rng.random() < 0.4:  # A round heap.
        sites = sites[np.argsort(np.linalg.norm(sites - sites.mean(axis=0), axis=1))]
    centres = sites[:count] + rng.uniform(-1, 1, (count, columns)) * one_of(rng, 0, 0.15, 0.3)
    gaps = KDTree(centres).query(centres, [2])[0]
    laws, curved = one_of(rng, *_LAWS[2:6], ("heavy", "cusped")), one_of(rng, 0, 0, 0, 0.7)
    # Sharp peaks show through wider skirts, and so do those of groups with many points.
    widest = 0.34 + 0.2 * (n > 150 * count) * (0.3 if "normal" in laws else 1)
    width, stretch = rng.uniform(0.17, widest), one_of(rng, 0, 0.2, 0.45, 0.6)
    narrowest, groups = one_of(rng, 0.75, 0.75, 0.45), []
    for size in group_sizes(rng, n, count, one_of(rng, 0, 0, 0.4), 30):
        points = standard(rng, size, columns, one_of(rng, *laws))
        points = bend(rng, points * rng.lognormal(0, stretch, columns), curved)
        points = points @ frame(rng, columns, columns) / points.std()
        groups.append(points * width * rng.uniform(narrowest, 1.1))
    return stack(
        [group * gap + centre for group, gap, centre in zip(groups, gaps, centres, strict=True)]
    )


def touching(rng: Generator, n: int) -> Problem:
    """A few groups of unlike shape with hardly a valley between them: a waist, a bend or a step in
    density is all that shows where one ends."""
    columns, count = one_of(rng, 2, 2, 2, 3, 4), int(min(n / 50 + 1, log_uniform(rng, 2, 11)))
    laws = one_of(rng, ("normal",), ("normal", "skewed"), ("ball",), ("box", "ball", "normal"))
    stretch, scatter, groups = one_of(rng, 0.1, 0.4, 0.7), one_of(rng, 0, 0.2, 0.5), []
    for size in group_sizes(rng, n, count, one_of(rng, 0, 0.3, 0.7), 40):
        points = standard(rng, size, columns, one_of(rng, *laws))
        points = bend(rng, points * rng.lognormal(0, stretch, columns), one_of(rng, 0, 0, 0.6))
        groups.append(points @ frame(rng, columns, columns) * rng.lognormal(0, scatter))
    least = rng.uniform(1.15, 1.6) + 0.35 * ("ball" in laws) + 1.5 / np.sqrt(n / count)
    return stack(place_apart(rng, groups, least, 1.15))


def spaced(rng: Generator, n: int) -> Problem:
    """Touching groups whose points keep their distance, as cells in a tissue or dots drawn by hand
    do. They are as flat as noise, but more even than chance could make them."""
    crowding = whole(rng, 2, 7)
    X, y = touching(rng, n * (crowding + 2))
    tree = KDTree(X)
    reaches = tree.query(X, [crowding + 1])[0][:, 0]
    room = np.quantile(reaches, rng.uniform(0.5, 0.8))
    kept = reaches < 1.25 * room  # No sparse skirts, and of two rows that are too close, only one.
    crowded, turns = tree.query_pairs(room, output_type="ndarray"), rng.permutation(len(y))
    kept[np.where(np.diff(turns[crowded])[:, 0] > 0, crowded[:, 1], crowded[:, 0])] = False
    return Problem(X[kept], y[kept])


def warp(rng: Generator, X: Floats) -> Floats:
    """A smooth random map into more columns, as pixels and features are of what they show."""
    columns = X.shape[1]
    wide = int(min(64, columns * rng.uniform(1, 5)))
    X = (X - X.mean(axis=0)) / X.std()
    hidden = X @ rng.normal(size=(columns, wide)) * rng.uniform(0.4, 1.5) / np.sqrt(columns)
    hidden += rng.normal(0, 0.7, wide)
    X = (np.tanh(hidden) if rng.random() < 0.5 else np.logaddexp(0, 3 * hidden)) + 0.1 * hidden
    return X + rng.normal(0, X.std() * log_uniform(rng, 0.005, 0.08), X.shape)


def identities(rng: Generator, n: int) -> Problem:
    """Very many small, tight groups, scattered at random."""
    columns, size = one_of(rng, 2, 2, 3, 5, 16, 48), log_uniform(rng, 7, 40)
    centres = standard(rng, int(np.clip(n / size, 20, 1200)), columns, one_of(rng, "box", "normal"))
    gaps = KDTree(centres).query(centres, [2])[0][:, 0]
    width = np.median(gaps) / np.sqrt(columns + 6) * log_uniform(rng, 0.02, 0.5)
    sizes = group_sizes(rng, int(size * len(centres)), len(centres), one_of(rng, 0, 0.4), 6)
    clear = gaps > min(5 * width, np.median(gaps))
    return stack(
        [
            rng.normal(centre, width, (own, columns))
            for centre, own in zip(centres[clear], sizes[clear], strict=True)
        ]
    )


def few_rows(rng: Generator, n: int) -> Problem:
    """Clear groups that are smaller than a neighbourhood, or just one."""
    columns, count = one_of(rng, 1, 2, 2, 2, 3, 5, 10, 40), whole(rng, 1, 2 + (n > 12) + n // 20)
    sizes = group_sizes(rng, n, count, one_of(rng, 0, 0.4), 5 if count > 1 else 2)
    scatter = one_of(rng, 0, 0.6)
    groups = [rng.normal(0, rng.lognormal(0, scatter), (size, columns)) for size in sizes]
    return stack(place_apart(rng, groups, log_uniform(rng, 2.5, 25), 1.5, 0.1))


def repeated_rows(rng: Generator, n: int) -> Problem:
    """A table of nothing but copies, or near-copies, of some rows."""
    count, columns = int(log_uniform(rng, 2, 150)), int(log_uniform(rng, 2, 100))
    copies = rng.lognormal(np.log(max(25, n / count)), one_of(rng, 0, 0.3, 0.5), count)
    y = np.repeat(np.arange(count), np.maximum(15, copies).astype(np.int64))
    X: Floats = rng.normal(size=(count, columns))
    X = (unit_rows(X) if columns > 8 and rng.random() < 0.5 else X)[y]
    edited = rng.random((len(y), 1)) < one_of(rng, 0, 0, 0, 0.1, 1)
    return Problem(X + edited * rng.normal(0, X.std() * log_uniform(rng, 1e-5, 0.01), X.shape), y)


def one_group(rng: Generator, n: int) -> Problem:
    """No valley anywhere, unless a speck lies far off."""
    columns = one_of(rng, 1, 1, *_COLUMNS[: -5 if n > 20_000 else None])
    points = standard(rng, n, columns, one_of(rng, *["normal"] * 5, "heavy", "skewed"))
    points *= np.arange(1, columns + 1) ** -one_of(rng, 0.0, 0.0, 0.5, 1.0)
    if rng.random() < 0.12:
        return satellite(rng, stack([points]))
    return in_noise(rng, [points], background_share(rng, 0.15))
