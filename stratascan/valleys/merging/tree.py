"""Groups merge, surest first, into one tree."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from stratascan.core.arrays import Floats, Ints
from stratascan.core.jit import kernel
from stratascan.neighbors.ordering import gather
from stratascan.valleys.cloud import FAR, Cloud
from stratascan.valleys.merging import groups as g
from stratascan.valleys.merging.leaves import Leaves, find_leaves
from stratascan.valleys.merging.profiles import SAMPLE
from stratascan.valleys.merging.seams import group_features, seam_features
from stratascan.valleys.rules import Table

# From the features of seams, each patch's group, and the pairs of groups, to log odds of being one.
Judge = Callable[[Table, Ints, Ints], Floats]
# Large groups merge later, so that a small one can form before they take its parts.
_PATIENCE = 0.5


@dataclass(frozen=True, eq=False)
class MergeTree:
    """Nodes are the patches, then one for each merge; the last is the root."""

    patches: Ints  # Of each point.
    children: Ints  # Of each merge: the smaller node, then the larger.
    odds: Floats  # Of each merge: the log odds that its children are one group.
    distances: Floats  # Of each merge: the log of the distance between its children's centres.
    seams: Table  # Of each merge.
    nodes: Table  # Of each node: its group_features.
    counts: Floats  # Of each node.
    masses: Floats  # Of each node, in the cloud's relative weights.
    neighbors: g.Seams  # Between patches.
    windows: float = 1  # Those of its cloud.

    @property
    def leaves(self) -> int:
        return len(self.children) + 1

    def log_in_a_window(self, clusters: int) -> float:
        """The log of one window's share of so many clusters, and of one at least."""
        return np.log(max(1, clusters / self.windows))


def grow_tree(cloud: Cloud, judge: Judge, found: Leaves | None = None) -> MergeTree:
    """Merge in rounds. In each, the surest of the seams that groups put forward are closed."""
    patches, sums, seams = found or find_leaves(cloud)
    neighbors, leaves, ranked = seams, len(sums), gather(patches, cloud.order, cloud.threads)
    sums, group_of = sums.copy(), np.arange(leaves, dtype=np.int32)  # The second is by patch.
    node_of, sections = group_of.copy(), np.zeros(leaves)  # By group.
    children, odds = np.empty((leaves - 1, 2), np.int32), np.empty(leaves - 1, np.float32)
    node_rims = np.zeros((2 * leaves - 1, seams.sums.shape[1]))
    node_sums = np.concatenate((sums, np.empty((leaves - 1, sums.shape[1]))))
    closed: list[Floats] = []
    # A seam is judged again only when one of its groups has changed.
    judged, verdicts = Table((), np.empty((0, 0), np.float32)), np.empty(0, np.float32)
    memory, stalled, bridged = np.full(len(seams.first), -1), False, False

    while (count := len(sums)) > 1:
        sizes = sums[:, g.COUNT].astype(np.int64)
        sample = partial(g.sample_groups, cloud.order, ranked, group_of)
        if (stalled and not bridged) or len(seams.first) == 0:
            extra = g.bridges(cloud, sample(sizes.clip(0, 8 * SAMPLE)))
            seams = g.pool(g.concatenate([seams, extra]), np.arange(count, dtype=np.int32))[0]
            memory, bridged = np.full(len(seams.first), -1), True
        rim = node_rims[node_of] = g.rims(seams, count)
        offered = _offers(cloud, seams, sums)
        offered = offered[np.argsort(memory[offered] < 0, kind="stable")]
        kept = memory[offered][memory[offered] >= 0]
        pairs = np.column_stack((seams.first[offered], seams.second[offered]))
        pairs = np.where((np.diff(sizes[pairs]) < 0), pairs[:, ::-1], pairs)

        fresh = seams.take(offered[len(kept) :])
        table = seam_features(cloud, sample, sums, rim, sections, fresh, pairs[len(kept) :])
        verdicts = np.concatenate((verdicts[kept], judge(table, group_of, pairs[len(kept) :])))
        earlier = [judged.values[:, kept]] if len(kept) else []
        judged = Table(table.names, np.hstack([*earlier, table.values]))
        memory[:] = -1
        memory[offered] = np.arange(len(offered))

        stalled = bool(verdicts.max() < 0)
        if stalled and not bridged:
            continue
        larger = np.log(sizes[pairs[:, 1]])
        priority = verdicts - _PATIENCE * (larger - larger.mean())
        if stalled and not seams.sums[:, g.LINKS].any():
            # The rule knows only that these are apart, so the nearest merge first.
            priority = -2 * np.log(seams.lows[offered, g.GAP] / seams.lows[:, g.GAP].min())
        surest = _surest(priority)
        done = leaves - count
        hosts = np.arange(count)
        state = sums, node_of, sections, node_sums, children, done, hosts, np.zeros(count)
        taken = surest[: _merge(pairs, surest, seams.sums[offered, g.FLUX], *state)]
        odds[done : done + len(taken)] = verdicts[taken]
        closed.append(judged.values[:, taken])

        left = hosts == np.arange(count)
        changed = np.zeros(count, np.bool_)
        changed[pairs[taken]] = True
        memory[changed[seams.first] | changed[seams.second]] = -1
        names = (np.cumsum(left, dtype=np.int32) - 1)[hosts]
        seams, origins = g.pool(seams, names, cloud.threads)
        memory, group_of = memory[origins], names[group_of]
        sums, node_of, sections = sums[left], node_of[left], sections[left]

    _inherit_rims(children, node_rims)
    merges = Table(judged.names, np.hstack(closed or [judged.values]))
    nodes = Table.of(group_features(cloud, node_sums, node_rims))
    counts, masses = node_sums[:, g.COUNT].copy(), node_sums[:, g.MASS].copy()
    distances = merges.named().get("distance_in_whole", odds)  # With one leaf, both are empty.
    return MergeTree(
        patches, children, odds, distances, merges, nodes, counts, masses, neighbors, cloud.windows
    )


def _surest(odds: Floats) -> Ints:
    """The better half of the likely merges or, with none, the few least unlikely; surest first."""
    order = np.argsort(-odds, kind="stable")
    likely = np.count_nonzero(odds > 0)
    if likely:
        return order[: max((likely + 1) // 2, np.count_nonzero(odds > 3))]
    return order[: max(len(odds) // 12, np.count_nonzero(odds >= odds.max() - 0.3))]


def _offers(cloud: Cloud, seams: g.Seams, sums: Floats) -> Ints:
    """Each group's two strongest seams, and the one that is strongest where points are dense:
    along a curve in noise, the flanks are longer than the seams that continue it."""
    flux, discounts = seams.sums[:, g.FLUX].copy(), sums[:, g.FLUX] ** -0.3
    height = -seams.sums[:, g.LEVEL + FAR] / flux * np.float32(3 * min(cloud.dimension, 4))
    offered = np.zeros(len(flux) + 1, np.bool_)  # A group with too few seams marks the spare place.
    for strengths, count in (flux, 2), (flux * np.exp(height.clip(-60, 60)), 1):
        best, rows = np.zeros((len(sums), count)), np.full((len(sums), count), -1)
        _find_strongest(seams.first, seams.second, strengths, discounts, best, rows)
        offered[rows] = True
    return np.flatnonzero(offered[:-1])


@kernel(_nrt=False)
def _find_strongest(
    first: Ints, second: Ints, strengths: Floats, discounts: Floats, best: Floats, rows: Ints
) -> None:
    """Keep the best seams of each group, with a discount on those to large groups."""
    for seam in range(len(first)):
        for group, other in ((first[seam], second[seam]), (second[seam], first[seam])):
            strength, row = strengths[seam] * discounts[other], seam
            for place in range(best.shape[1]):
                if strength > best[group, place]:
                    strength, best[group, place] = best[group, place], strength
                    row, rows[group, place] = rows[group, place], row


@kernel(_nrt=False)
def _merge(
    pairs: Ints,
    surest: Ints,
    flux: Floats,
    sums: Floats,
    node_of: Ints,
    sections: Floats,
    node_sums: Floats,
    children: Ints,
    done: int,
    hosts: Ints,
    gained: Floats,
) -> int:
    """Close seams in turn, while their groups are still much as they were when judged. Move those
    to the front of ``surest``, and count them."""
    count = 0
    for seam in surest:
        guest, host = pairs[seam, 0], pairs[seam, 1]
        if hosts[guest] != guest or hosts[host] != host or gained[guest] > 0:
            continue
        size = sums[guest, g.COUNT]
        if gained[host] > 0 and 3 * gained[host] + 2 * size > sums[host, g.COUNT]:
            continue
        hosts[guest], surest[count] = host, seam
        gained[host] += size
        sections[host] = max(sections[host], sections[guest], flux[seam])
        children[done + count, 0], children[done + count, 1] = node_of[guest], node_of[host]
        node_of[host] = len(children) + 1 + done + count
        for column in range(sums.shape[1]):
            sums[host, column] += sums[guest, column]
            node_sums[node_of[host], column] = sums[host, column]
        count += 1
    return count


@kernel(_nrt=False)
def _inherit_rims(children: Ints, rims: Floats) -> None:
    """A node that merged again within its round was never measured: it is like its parent."""
    for merge in range(len(children) - 1, -1, -1):
        host = children[merge, 1]
        if rims[host, g.FLUX] == 0:
            for column in range(rims.shape[1]):
                rims[host, column] = rims[len(children) + 1 + merge, column]
