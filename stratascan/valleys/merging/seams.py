"""The features of a seam: what the merge rule knows about two groups that touch.

None depends on a unit or an axis. To add one, name it in a dictionary here and run `make train`.
"""

from collections.abc import Callable

import numpy as np

from stratascan.core.arrays import Array, Floats, Ints
from stratascan.valleys.cloud import (
    FAR,
    MIDDLE,
    NEAR,
    RESOLVED,
    SCALE_NAMES,
    Cloud,
    squash,
    surplus,
)
from stratascan.valleys.merging import groups as g
from stratascan.valleys.merging.profiles import profile_pairs, sample_sizes
from stratascan.valleys.rules import Table

# Counts of links are given as if a larger group were thinned to this many points, so that the
# features settle as data grows, and rules that were fitted on small problems hold for large ones.
_ENOUGH = 3000
_MOST_ZOOMED = 1 / 60  # Larger groups keep their true share.


def group_features(cloud: Cloud, sums: Floats, rim: Floats) -> dict[str, Array]:
    """What a group is like by itself, and how it stands against its whole rim."""
    nats, count = cloud.dimension, sums[:, g.COUNT]
    mean, peak = _means_and_peaks(sums)
    flux = rim[:, g.FLUX] + 1e-4
    # With no rim, it lies as if far below.
    edge = (rim[:, g.LEVEL :] + 1e-4 * (mean + 2)) / flux[:, None]
    scatter = np.sqrt(np.maximum(sums[:, g.FAR_SQUARES] / count - mean[:, FAR] ** 2, 0))
    finer, share = surplus(count, _ENOUGH) / nats, count / len(cloud)
    return {
        "size": np.log(count) - surplus(count, _ENOUGH),
        "share": np.log(np.maximum(share, np.clip(share * cloud.zoom, 1e-4, _MOST_ZOOMED))),
        "weight": squash(np.log(sums[:, g.MASS] / count)),
        "unevenness": squash(np.log(sums[:, g.MASS_SQUARES] * count / sums[:, g.MASS] ** 2)),
        "leak": np.log(flux / sums[:, g.FLUX] + 1e-4) + finer,
        "close_leak": np.log((rim[:, g.CLOSE_LINKS] + 0.3) / count) + finer,
        "mutual": sums[:, g.MUTUAL] / sums[:, g.LINKS],
        "shared": sums[:, g.SHARED] / sums[:, g.LINKS],
        "level": squash(nats * mean[:, FAR]),
        "scatter": np.log(nats * scatter + 0.05),
        "near_growth": np.log(nats * np.abs(mean[:, MIDDLE] - mean[:, NEAR]) + 0.05),
        "far_growth": np.log(nats * np.abs(mean[:, FAR] - mean[:, MIDDLE]) + 0.05),
        "peak": squash(nats * (mean[:, MIDDLE] - peak[:, MIDDLE])),
        "near_rim": squash(nats * (edge[:, NEAR] - mean[:, NEAR])),
        "far_rim": squash(nats * (edge[:, FAR] - mean[:, FAR])),
    }


def seam_features(
    cloud: Cloud,
    sample: Callable[[Ints], g.Samples],
    sums: Floats,
    rim: Floats,
    sections: Floats,
    seams: g.Seams,
    pairs: Ints,
) -> Table:
    """A row for each seam: the pair, then its ``small`` and ``large`` sides in that order.

    ``pairs`` holds each seam's smaller and larger group. ``sample`` draws so many points of each
    group. A group's *section* is the greatest flux of a seam inside it.
    """
    nats, totals = cloud.dimension, seams.sums
    flux, links = totals[:, g.FLUX], totals[:, g.LINKS] + 0.1
    level = totals[:, g.LEVEL :] / flux[:, None]
    length, gap = np.log(totals[:, g.LENGTH] / flux + 1e-9), np.log(seams.lows[:, g.GAP] + 1e-9)
    thinned = surplus(sums[pairs[:, 0], g.COUNT], _ENOUGH)
    finer = thinned / nats
    outward = totals[:, g.FORWARD] / flux
    sizes, wanted = sample_sizes(sums[:, g.COUNT].astype(np.int64), pairs), np.zeros(len(sums), int)
    np.maximum.at(wanted, pairs.ravel(), sizes.ravel())
    pair, sides = profile_pairs(cloud, sample(wanted), pairs, sizes, sums[:, g.MASS].copy(), level)
    expected = sums[pairs, g.FLUX].prod(axis=1) / sums[:, g.FLUX].sum() * cloud.windows
    distance = pair.pop("distance")
    pair |= {
        "flux": np.log(flux) - thinned + finer,
        "links": np.log(links) - thinned + finer,
        "close_links": totals[:, g.CLOSE_LINKS] / links,
        "mutual": totals[:, g.MUTUAL] / links,
        "shared": totals[:, g.SHARED] / links,
        "modularity": np.log(flux / expected) + finer,
        "level": squash(nats * level[:, FAR]),
        "growth": squash(nats * (level[:, FAR] - level[:, NEAR])),
        "length": squash(nats * (length - level[:, FAR])),
        "gap": squash(nats * (gap - level[:, NEAR])),
        "plain_gap": gap,
        "plain_pass": nats * seams.lows[:, MIDDLE],
        "distance": distance - level[:, FAR] - finer,
        "distance_in_whole": distance
        - cloud.summary["spread"]
        - surplus(len(cloud) / cloud.windows, RESOLVED) / nats,
    }
    for scale, name in enumerate(SCALE_NAMES):
        pair[f"{name}_pass"] = squash(nats * (level[:, scale] - seams.lows[:, scale]))

    # Each of these has a row for the small side and a row for the large one.
    ends = pairs.T
    mean, peak = (values[ends] for values in _means_and_peaks(sums))
    side = {name: values[ends] for name, values in group_features(cloud, sums, rim).items()}
    side |= sides
    side |= {
        "outward": np.where(ends == seams.first, outward, 1 - outward),
        "share_of_rim": np.log(flux / rim[ends, g.FLUX]),
        "neck": np.log((flux + 0.05) / (sections[ends] + 0.05)),
        "radius_ratio": squash(level[:, FAR] - mean[..., FAR]),
        "gap_ratio": squash(gap - mean[..., NEAR]),
        "pass_depth": squash(nats * (seams.lows[:, MIDDLE] - peak[..., MIDDLE])),
    }
    for scale, name in enumerate(SCALE_NAMES):
        side[f"{name}_height"] = squash(nats * (level[:, scale] - mean[..., scale]))
        side[f"{name}_depth"] = squash(nats * (level[:, scale] - peak[..., scale]))
    small = {f"small_{name}": values[0] for name, values in side.items()}
    large = {f"large_{name}": values[1] for name, values in side.items()}
    return Table.of(pair | small | large)


def _means_and_peaks(sums: Floats) -> tuple[Floats, Floats]:
    """At each scale, the mean level of each group and the level near its top."""
    means = sums[:, g.POINT_LEVEL : g.LIFT] / sums[:, [g.COUNT]]
    return means, sums[:, g.PEAK :] / sums[:, g.LIFT : g.PEAK]
