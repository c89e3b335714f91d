"""Patches around each local peak of density, and sums over the links within and between them."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from stratascan.core.arrays import Floats, Ints
from stratascan.core.jit import kernel
from stratascan.core.threads import map_blocks
from stratascan.core.union_find import flatten
from stratascan.neighbors.ordering import sort_by
from stratascan.valleys.cloud import BLOCK, Cloud


class Seams(NamedTuple):
    """The links between pairs of groups.

    A link is as dense as its sparser end. The columns of ``sums`` add up, over a seam's links, the
    density p, p squared, and p squared times ln p. A fourth column is the greatest log density
    that any stretch of the seam is known to reach.
    """

    first: Ints
    second: Ints
    sums: Floats

    def renamed(self, names: Ints, threads: int) -> "Seams":
        """One seam for each pair of groups under new names, a group with itself included."""
        first, second = _ordered_pairs(self.first, self.second, names)
        count = int(names.max()) + 1
        return _in_blocks(
            lambda seams: _add_seams(seams, first, second, count, self.sums), first, threads
        )


def find_patches(cloud: Cloud) -> Ints:
    """Each point joins the patch of its nearest denser link."""
    parent = np.empty(len(cloud), np.int32)
    arrays = cloud.sharp_density, cloud.graph.indices, cloud.links, parent
    map_blocks(lambda start, stop: _ascend(start, stop, *arrays), len(cloud), BLOCK, cloud.threads)
    is_peak = flatten(parent) == np.arange(len(cloud), dtype=np.int32)
    return (np.cumsum(is_peak, dtype=np.int32) - 1)[parent]


def find_seams(cloud: Cloud, patches: Ints, density: Floats) -> Seams:
    """The seams of patches, in no order and some twice. ``density`` is not logarithmic."""
    count = int(patches.max()) + 1
    # In many dimensions nearly every link is a seam of its own, and a sample of them is plenty.
    step = 1 + min(len(cloud) // 400_000, cloud.links // 2) if cloud.dimension > 5 else 1
    arrays = patches, count, cloud.graph.indices, cloud.links, step, density, cloud.sharp_density
    return _in_blocks(lambda members: _sum_links(members, *arrays), patches, cloud.threads)


def _in_blocks(work: Callable[[Ints], tuple], owners: Ints, threads: int) -> Seams:
    """Gather the seams that ``work`` makes from items, which it gets owner by owner."""
    order, ordered = sort_by(owners, threads)
    bounds = np.unique(np.append(np.searchsorted(ordered, ordered[::BLOCK]), len(order)))
    blocks = map_blocks(
        lambda block, _: work(order[bounds[block] : bounds[block + 1]]), len(bounds) - 1, 1, threads
    )
    ends = np.cumsum([0, *(len(block[0]) for block in blocks)])
    seams = Seams(*(np.empty((ends[-1], *part.shape[1:]), part.dtype) for part in blocks[0]))

    def copy(block: int, _: int) -> None:
        for whole, part in zip(seams, blocks[block], strict=True):
            whole[ends[block] : ends[block + 1]] = part
        blocks[block] = ()  # Freed now, the blocks and their copy are never both whole.

    map_blocks(copy, len(blocks), 1, threads)
    return seams


@kernel
def _ascend(
    start: int, stop: int, density: Floats, neighbors: Ints, links: int, parent: Ints
) -> None:
    for point in range(start, stop):
        parent[point] = point
        for slot in range(links):
            other = neighbors[point, slot]
            if density[other] > density[point] or (
                density[other] == density[point] and other < point
            ):
                parent[point] = other
                break


@kernel
def _sum_links(
    members: Ints,
    patches: Ints,
    count: int,
    neighbors: Ints,
    links: int,
    step: int,
    density: Floats,
    log_density: Floats,
) -> tuple[Ints, Ints, Floats]:
    slots = np.arange(step // 2, links, step)
    first = np.empty(len(members) * len(slots), np.int32)
    second, sparser = np.empty_like(first), np.empty_like(first)
    link = 0
    for point in members:
        for slot in slots:
            other = neighbors[point, slot]
            first[link], second[link] = patches[point], patches[other]
            sparser[link] = point if log_density[point] < log_density[other] else other
            link += 1
    seams, ones, others, sums = _number(first, second, count)
    for link, seam in enumerate(seams):
        p = density[sparser[link]]
        sums[seam, 0] += p
        sums[seam, 1] += p * p
        sums[seam, 2] += p * p * log_density[sparser[link]]
    return ones, others, sums


@kernel
def _add_seams(
    order: Ints, first: Ints, second: Ints, count: int, parts: Floats
) -> tuple[Ints, Ints, Floats]:
    seams, first, second, sums = _number(first[order], second[order], count)
    for place, seam in enumerate(seams):
        for column in range(3):
            sums[seam, column] += parts[order[place], column]
        sums[seam, 3] = max(sums[seam, 3], parts[order[place], 3])
    return first, second, sums


@kernel
def _number(first: Ints, second: Ints, count: int) -> tuple[Ints, Ints, Ints, Floats]:
    """For pairs sorted by ``first``: the seam of each, and the seams' ends and empty sums."""
    seams, latest = np.empty_like(first), np.full(count, -1, np.int32)
    size = 0
    for pair in range(len(first)):
        one, other = first[pair], second[pair]
        if latest[other] < 0 or first[latest[other]] != one:
            first[size], second[size], latest[other] = one, other, size
            size += 1
        seams[pair] = latest[other]
    sums = np.zeros((size, 4))
    for seam in range(size):
        sums[seam, 3] = -np.inf
    return seams, first[:size].copy(), second[:size].copy(), sums


@kernel
def _ordered_pairs(first: Ints, second: Ints, names: Ints) -> tuple[Ints, Ints]:
    low, high = np.empty_like(first), np.empty_like(second)
    for seam in range(len(first)):
        one, other = names[first[seam]], names[second[seam]]
        low[seam], high[seam] = min(one, other), max(one, other)
    return low, high
