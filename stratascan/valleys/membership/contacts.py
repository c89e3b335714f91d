"""How a settled cluster meets its *rival*: the other cluster that most of its links reach."""

import numpy as np

from stratascan.core.arrays import Array, Bools, Floats, Ints
from stratascan.core.kmeans import group_means
from stratascan.neighbors.ordering import gather
from stratascan.valleys.cloud import MIDDLE, Cloud, squash
from stratascan.valleys.merging.groups import sample_groups

_SAMPLE = 512  # The most points of a cluster that are read.


def find_contacts(cloud: Cloud, labels: Ints, sizes: Ints) -> tuple[Ints, dict[str, Array]]:
    """The rival of each cluster, and features. One that touches no other is its own rival."""
    count, read = len(sizes), np.minimum(sizes, _SAMPLE)
    ranked, groups = gather(labels, cloud.order, cloud.threads), np.arange(count, dtype=np.int32)
    names = np.append(np.int32(count), groups)  # The background comes last, and is not read.
    points = sample_groups(cloud.order, ranked + np.int32(1), names, np.append(read, 0)).points
    owners, linked = groups.repeat(read), cloud.links.overlaps.shape[1]
    ends = cloud.links.ends[points, :linked]
    others, own = labels.take(ends), owners.astype(np.intp).repeat(linked).reshape(ends.shape)
    strengths = cloud.links.strengths[np.arange(linked), cloud.links.overlaps[points]]
    foreign = (others != own) & (others >= 0)
    rivals = _strongest(own[foreign], others[foreign], strengths[foreign], count)
    across, touching = foreign & (others == rivals[own]), rivals != groups

    def flux(links: Bools, values: Array | None = None) -> Floats:
        weights = strengths if values is None else strengths * values
        return np.bincount(own.ravel(), (weights * links).ravel(), count)

    within = others == own
    inner_flux, outer_flux = flux(within), flux(across)

    def rise(values: Floats) -> tuple[Floats, Floats]:
        """From the links within the cluster, and within its rival, to those across."""
        inner = flux(within, values) / (inner_flux + 1e-9)
        outer = flux(across, values) / (outer_flux + 1e-9)
        return (outer - inner) * touching, (outer - inner[rivals]) * touching

    whole = flux(np.ones_like(foreign)) + 1e-9
    levels = np.maximum(cloud.levels[points, MIDDLE][:, None], cloud.levels[ends, MIDDLE])
    valleys = rise(levels * cloud.dimension)
    lengths = rise(np.log(cloud.links.lengths[points, :linked] + 1e-30))
    return rivals, {
        "contact": np.log(outer_flux / whole + 1e-3),
        "all_contact": np.log(flux(foreign) / whole + 1e-3),
        "background_contact": np.log(flux(others < 0) / whole + 1e-3),
        "rival_size": np.log((sizes[rivals] + 0.5) / (sizes + 0.5)),
        "is_larger": sizes >= sizes[rivals],
        "rivalry": touching & (rivals[rivals] == groups),
        "valley": squash(valleys[0]),
        "rival_valley": squash(valleys[1]),
        "stretch": squash(3 * lengths[0]),
        "rival_stretch": squash(3 * lengths[1]),
    } | _separations(cloud.view[points], owners, rivals, cloud.trust[points])


def _strongest(firsts: Ints, seconds: Ints, strengths: Floats, count: int) -> Ints:
    """For each first, the second with which it has the greatest total strength, or itself."""
    pairs, places = np.unique(firsts.astype(np.int64) * count + seconds, return_inverse=True)
    pairs = pairs[np.argsort(-np.bincount(places, strengths), kind="stable")]
    rivals, (known, best) = np.arange(count), np.unique(pairs // count, return_index=True)
    rivals[known] = pairs[best] % count
    return rivals


def _separations(rows: Floats, owners: Ints, rivals: Ints, trust: Floats) -> dict[str, Array]:
    """Widths, over the distance between a cluster's centre and its rival's."""
    count, weights = len(rivals), trust.astype(np.float64)
    centres = group_means(rows, owners, count, weights)
    offsets, ways = rows - centres[owners], centres[rivals] - centres
    squares = np.einsum("gc,gc->g", ways, ways) + 1e-60
    along = np.einsum("pc,pc->p", offsets, ways[owners]) ** 2 / squares[owners]
    both = np.column_stack((along, np.einsum("pc,pc->p", offsets, offsets)))
    width, radius = group_means(both, owners, count, weights).T
    spreads = {"width": width, "radius": radius, "rival_radius": radius[rivals]}
    touching = rivals != np.arange(count)
    return {
        f"{name}_in_distance": np.log(np.where(touching, spread / squares, 0).clip(1e-3, 100)) / 2
        for name, spread in spreads.items()
    }
