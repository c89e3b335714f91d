"""Random clustering problems with known answers: all that the default's rules are fitted on.

A problem is a kind of structure, then perhaps background, then the flaws of real measurements.
"""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from stratascan.datasets.problems import (
    blobs,
    families,
    fields,
    genes,
    images,
    markers,
    plain,
    shapes,
    subsets,
    tables,
    texts,
)
from stratascan.datasets.problems.draws import Problem, log_uniform
from stratascan.datasets.problems.flaws import add_flaws

# Each kind's share of the problems, and the least and most rows that it is usually given.
Mix = dict[Callable[[Generator, int], Problem], tuple[float, int, int]]
KINDS: Mix = {
    blobs.blobs: (16, 60, 20_000),
    blobs.packed: (4.5, 400, 40_000),
    blobs.touching: (7, 120, 3_000),
    blobs.identities: (1.2, 500, 14_000),
    blobs.few_rows: (3.5, 3, 80),
    plain.remote: (3.5, 12, 8_000),
    tables.classes_of_a_table: (11, 100, 1_500),
    tables.answers: (2, 150, 10_000),
    blobs.repeated_rows: (1, 100, 5_000),
    blobs.one_group: (6, 50, 15_000),
    shapes.curves: (12, 150, 15_000),
    shapes.strokes: (4.5, 1_000, 14_000),
    shapes.nested: (5.5, 200, 40_000),
    shapes.sheets: (1.2, 600, 8_000),
    shapes.tiles: (5, 150, 8_000),
    fields.spots: (11, 150, 8_000),
    fields.strata: (3, 2_000, 120_000),
    fields.specks: (1.7, 400, 15_000),
    fields.crowded_field: (6, 1_500, 20_000),
    fields.beside_flat_regions: (1.5, 400, 30_000),
    fields.only_noise: (3.5, 80, 15_000),
    markers.cell_populations: (11, 1_500, 35_000),
    texts.topics: (5, 500, 7_000),
    texts.requests: (6, 300, 7_000),
    texts.news: (3, 800, 6_000),
    images.styles: (8, 400, 10_000),
    genes.expression: (9, 150, 2_000),
}
# A problem has thousands of seams, but only one answer to whether its whole is a group, a crowd or
# noise, or whether two vast groups are one. The rules that decide such things get these too.
SCARCE: Mix = {
    plain.one_hill: (18, 100, 8_000),
    plain.wide_hill: (7, 4_000, 150_000),
    blobs.one_group: (8, 100, 12_000),
    fields.only_noise: (8, 250, 350_000),
    fields.crowded_field: (14, 1_500, 14_000),
    blobs.touching: (9, 120, 800),
    blobs.spaced: (9, 120, 800),
    shapes.tiles: (3, 150, 800),
    shapes.curves: (6, 150, 800),
    plain.strays: (10, 300, 3_000),
    plain.remote: (15, 12, 12_000),
    plain.replicates: (3, 1_000, 8_000),
    plain.wells: (2, 500, 10_000),
    fields.specks: (3, 3_000, 30_000),
    fields.strata: (3, 50_000, 350_000),
    fields.faint_neighbors: (5, 10_000, 200_000),
    markers.main_lineages: (7, 2_000, 25_000),
    subsets.rare_populations: (11, 5_000, 40_000),
}
# SCARCE has many large hills that must stay whole. Against those, the choosing rules get these:
# groups of any size with hardly a valley between them, and figures of few points.
FAINT: Mix = {
    blobs.touching: (5, 200, 14_000),
    tables.classes_of_a_table: (4, 150, 10_000),
    fields.spots: (1, 150, 800),
    shapes.curves: (3, 150, 600),
    shapes.nested: (2, 200, 1_000),
    blobs.spaced: (1, 120, 500),
}
# Wide data often has more than one clear level. The choosing rules get these too: classes under
# clear families, classes over clear parts, and classes that hardly show at all.
LAYERED: Mix = {
    families.kindred_classes: (19, 400, 5_000),
    texts.wordings: (3, 300, 5_000),
    texts.vague_topics: (5, 400, 4_000),
    markers.few_events: (3, 1_500, 8_000),
}
# Few problems yield a cluster that may be no more than strays. The rule that gives up false
# clusters gets these too: sparse noise, and sparse or small groups that look like it.
DOUBTFUL: Mix = {
    plain.strays: (12, 300, 3_000),
    blobs.blobs: (2, 200, 2_000),
    shapes.tiles: (2, 150, 2_000),
    fields.spots: (4, 150, 3_000),
}
# And these: chance clumps in little noise, and real figures that are nearly as flat.
FLAT: Mix = {
    fields.only_noise: (10, 200, 1_500),
    shapes.curves: (4, 1_000, 8_000),
    shapes.strokes: (1, 1_000, 8_000),
    blobs.spaced: (2, 120, 500),
    fields.spots: (2, 150, 800),
}
_LARGE = 0.03  # The share of problems that have up to _MOST_ROWS, among kinds that come large.
_MOST_ROWS = 300_000


def random_problem(
    seed: int | list[int], n: int | None = None, kinds: Mix = KINDS
) -> tuple[str, Problem]:
    """The name of a kind, and its rows with their truth, in which -1 is background.

    ``n`` asks for about that many rows; by default it is random too.
    """
    rng = np.random.default_rng(seed)
    shares = np.array([share for share, _, _ in kinds.values()])
    kind = list(kinds)[rng.choice(len(kinds), p=shares / shares.sum())]
    _, least, most = kinds[kind]
    if 15_000 <= most < _MOST_ROWS and rng.random() < _LARGE:
        least, most = most, _MOST_ROWS
    X, y = add_flaws(rng, kind(rng, n or int(log_uniform(rng, least, most))))
    order = rng.permutation(len(y))
    names = np.unique(np.append(y, -1), return_inverse=True)[1][:-1] - 1
    return kind.__name__, Problem(X[order].astype(np.float32), names[order])
