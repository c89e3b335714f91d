"""Disjoint sets on a flat ``parent`` array that starts as ``arange(n)``."""

import numpy as np

from stratascan.core.arrays import Ints
from stratascan.core.jit import kernel
from stratascan.core.threads import map_blocks

_BLOCK = 65_536


@kernel(inline="always")
def find(parent: Ints, item: int) -> int:
    """The root of the item's set."""
    while parent[item] != item:
        parent[item] = parent[parent[item]]
        item = parent[item]
    return item


@kernel(inline="always")
def union(parent: Ints, first: int, second: int) -> int:
    """Join two sets and return the root, which is the lowest item of both."""
    first, second = find(parent, first), find(parent, second)
    root = min(first, second)
    parent[first] = parent[second] = root
    return root


@kernel
def flatten(parent: Ints) -> Ints:
    """Point every item straight at its root, in place."""
    for item in range(len(parent)):
        parent[item] = find(parent, item)
    return parent


@kernel(_nrt=False)
def join_pairs(parent: Ints, first: Ints, second: Ints) -> None:
    """Join the sets of each pair of items."""
    for pair in range(len(first)):
        union(parent, first[pair], second[pair])


def components(partners: Ints, threads: int = 1) -> Ints:
    """Join each item to its partner, and number the sets from 0, by their lowest items."""
    parent = np.empty_like(partners)

    def join_within(start: int, stop: int) -> Ints:
        """No other thread touches these items. Returns those whose partners lie outside."""
        parent[start:stop] = own = np.arange(start, stop, dtype=partners.dtype)
        outside = (partners[start:stop] < start) | (partners[start:stop] >= stop)
        join_pairs(parent, own, np.where(outside, own, partners[start:stop]))
        return own[outside]

    crossing = np.concatenate(map_blocks(join_within, len(partners), _BLOCK, threads))
    join_pairs(parent, crossing, partners[crossing])
    _number(parent)
    return parent


@kernel(_nrt=False)
def _number(parent: Ints) -> None:
    count = 0
    for item in range(len(parent)):  # A parent is never above its item, so it has its number.
        number = parent[np.uint32(parent[item])]
        is_root = parent[item] == item
        parent[item] = count if is_root else number
        count += is_root
