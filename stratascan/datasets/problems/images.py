"""Pictures and their features: classes that have styles, and much variety within each."""

import numpy as np
from numpy.random import Generator

from stratascan.datasets.problems.blobs import warp
from stratascan.datasets.problems.draws import (
    Problem,
    bend,
    directions,
    drawn_together,
    group_sizes,
    log_uniform,
    one_of,
    stack,
    standard,
    unit_rows,
    whole,
    with_variants,
)


def styles(rng: Generator, n: int) -> Problem:
    """Each class is a few curved sheets, one for each way of writing it."""
    columns, count = int(log_uniform(rng, 8, 64)), int(log_uniform(rng, 3, 30))
    sizes = group_sizes(rng, n, min(count, n // 60), one_of(rng, 0, 0, 0.5), 20)
    rank, most = int(min(columns / 2, log_uniform(rng, 2, 13))), one_of(rng, 1, 2, 3, 6)
    variety, scatter = rng.uniform(0.2, 1), one_of(rng, 0.1, 0.2, 0.45)
    noise, curved, shared = rng.uniform(0.08, 0.5), rng.uniform(0.2, 1), rng.uniform(0, 0.7)
    random_ways = directions(rng, columns, rng.uniform(0.2, 0.7))
    common, groups = random_ways(rank), []
    reach = np.arange(1, rank + 1) ** -rng.uniform(0.2, 0.7)
    for size in sizes:
        ways, own = whole(rng, 1, most + 1), random_ways(rank)
        scale, sheets = rng.lognormal(0, scatter), []
        for part in rng.multinomial(size - 2 * ways, rng.dirichlet(np.full(ways, 1.5))) + 2:
            free = (
                standard(rng, part, rank, one_of(rng, "normal", "normal", "skewed", "box")) * reach
            )
            waves = bend(rng, np.hstack([free, 0 * free]), 2 * curved)[:, rank:]
            axes = shared * common + (1 - shared) * (own + variety * random_ways(rank))
            sheet = free @ unit_rows(axes) + waves @ random_ways(rank)
            sheet *= rng.lognormal(0, 0.2) / np.linalg.norm(reach) * 0.85
            sheets.append(sheet + random_ways(1) * variety * 0.8 * (ways > 1))
        groups.append(np.vstack(sheets) * scale)
    X, y = stack(groups)
    X += noise * random_ways(len(y)) * rng.lognormal(0, 0.35, (len(y), 1))
    # Carelessly made ones look somewhat like another class.
    centres = random_ways(len(groups))[y]
    blend = 0.6 * rng.beta(0.2, one_of(rng, 2, 6, 20), (len(y), 1))
    X += (X + centres)[rng.permutation(len(y))] * blend - (X + centres) * blend
    rest = with_variants(rng, Problem(X, y), one_of(rng, 0, rng.uniform(0, 0.8)))
    X = drawn_together(rng, centres, rest, log_uniform(rng, 0.004, 0.25), (0.25, 0.75))
    return Problem(warp(rng, X) if rng.random() < 0.4 else X, y)
