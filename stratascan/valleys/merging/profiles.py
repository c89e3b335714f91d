"""How two groups lie in space, from samples of their points."""

import numpy as np

from stratascan.core.arrays import Array, Floats, Ints
from stratascan.core.jit import FAST, kernel
from stratascan.valleys.cloud import FAR, SCALE_NAMES, Cloud
from stratascan.valleys.merging.groups import Samples
from stratascan.valleys.merging.lines import Pairs, line_features
from stratascan.valleys.merging.shapes import FARTHEST, describe_shapes, fetch

SAMPLE = 1024  # The most points of a group that are read.


def sample_sizes(sizes: Ints, pairs: Ints) -> Ints:
    """How many points to read of each side of each pair, whose first group is the smaller."""
    return np.minimum(np.minimum(sizes[pairs], SAMPLE), 32 + 4 * sizes[pairs[:, :1]])


def profile_pairs(
    cloud: Cloud, samples: Samples, pairs: Ints, sizes: Ints, masses: Floats, seam_levels: Floats
) -> tuple[dict[str, Array], dict[str, Array]]:
    """Features of each pair of groups, and features that have a row for each of its two sides."""
    fetched, firsts = fetch(cloud, samples), samples.bounds[pairs]
    # Pairs that read as many points of a group share their sample of it.
    _, once, shared = np.unique(firsts * (SAMPLE + 1) + sizes, True, True)
    shapes = describe_shapes(fetched, firsts.ravel()[once], sizes.ravel()[once], cloud.threads)
    shared, groups = shared.reshape(-1, 2), pairs.ravel()[once]
    means = fetched.centres[groups] + shapes.means * fetched.units[groups, None]
    between = means[shared[:, 1]] - means[shared[:, 0]]
    distances = np.sqrt(np.einsum("pc,pc->p", between, between) + 1e-36)[:, None]
    headings = (between / distances).astype(np.float32)
    units = np.minimum(fetched.units[pairs] / distances, FARTHEST)
    masses = masses[pairs] / masses[pairs].min(axis=1, keepdims=True)
    on_lines = Pairs(headings, shared, units, masses)
    both, sides = line_features(fetched, shapes, on_lines, cloud.threads)

    ends, excess = shared.T, np.empty((len(SCALE_NAMES) + 1, 2, len(pairs)))
    _excess(fetched.levels, firsts, sizes, seam_levels, excess)
    axes, longest = shapes.axes[ends], shapes.axis_shares[ends]
    both["axes_angle"] = np.abs(np.einsum("pc,pc->p", *axes))
    both["distance"] = np.log(distances[:, 0] / cloud.unit_length)
    sides |= {
        "radius": np.log(shapes.variances[ends] * units.T**2 + 1e-4) / 2,
        "radius_kurtosis": np.log((shapes.kurtoses[ends] - 0.98).clip(0.02, 30)),
        "elongation": np.log((longest + 0.01) / (1.01 - np.minimum(longest, 1))),
        "axis_angle": np.abs(np.einsum("spc,pc->sp", axes, headings)),
        "core_share": shapes.core_shares[ends],
    }
    for scale, name in enumerate(SCALE_NAMES):
        sides[f"{name}_excess"] = np.log(excess[scale] * cloud.dimension + 0.02)
    return both, sides | {"share_above": excess[-1]}


@kernel(fastmath=FAST, _nrt=False)
def _excess(levels: Floats, firsts: Ints, sizes: Ints, seams: Floats, out: Floats) -> None:
    """At each scale, how far a side's levels lie under its seam's on average; then the share of
    them that do at the far scale."""
    for pair in range(len(sizes)):
        for side in range(2):
            for scale in range(FAR + 1):
                own, size = levels[scale, firsts[pair, side] :], sizes[pair, side]
                total = above = np.float32(0)
                for place in range(size):
                    height = np.float32(seams[pair, scale]) - own[place]
                    total += height if height > 0 else np.float32(0)
                    above += np.float32(1) if height > 0 else np.float32(0)
                out[scale, side, pair], out[FAR + 1, side, pair] = total / size, above / size
