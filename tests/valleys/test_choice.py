from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stratascan.valleys.choosing.choice import first_choice
from stratascan.valleys.choosing.passes import (
    best_count,
    best_nodes,
    best_partition,
    highest_inside,
    owners_of,
)


def random_tree(random, leaves):
    """The children of each merge, and the leaves under each node."""
    free, children, under = list(range(leaves)), [], [{leaf} for leaf in range(leaves)]
    while len(free) > 1:
        pair = [free.pop(random.integers(len(free))) for _ in range(2)]
        free.append(len(under))
        children.append(pair)
        under.append(under[pair[0]] | under[pair[1]])
    return np.array(children, np.int32).reshape(-1, 2), under


def disjoint(nodes, under):
    return sum(len(under[node]) for node in nodes) == len(set().union(*(under[n] for n in nodes)))


@given(st.integers(0, 999), st.integers(1, 6))
def test_the_choice_is_the_best_of_all_disjoint_sets(seed, leaves):
    random = np.random.default_rng(seed)
    children, under = random_tree(random, leaves)
    gains, best = random.normal(size=len(under)), [0]
    for count in range(1, leaves + 1):
        sets = (list(s) for s in combinations(range(len(under)), count) if disjoint(s, under))
        best.append(max(gains[nodes].sum() for nodes in sets))
        chosen = best_count(children, gains, count)
        assert len(chosen) == count and disjoint(chosen, under)
        assert gains[chosen].sum() == pytest.approx(best[-1])
    chosen = best_nodes(children, gains)
    assert gains[chosen].sum() == pytest.approx(max(best))
    owners = [next((i for i, c in enumerate(chosen) if own <= under[c]), -1) for own in under]
    assert owners_of(children, chosen).tolist() == owners


@given(st.integers(0, 999), st.integers(1, 6))
def test_the_best_partition_leaves_no_leaf_out(seed, leaves):
    random = np.random.default_rng(seed)
    children, under = random_tree(random, leaves)
    scores = random.normal(size=len(under))
    sets = (list(s) for size in range(leaves) for s in combinations(range(len(under)), size + 1))
    whole = [s for s in sets if disjoint(s, under) and sum(len(under[n]) for n in s) == leaves]
    parts, best = best_partition(children, scores)
    assert parts.tolist() == max(whole, key=lambda nodes: scores[nodes].sum())
    assert best[-1] == pytest.approx(scores[parts].sum())


def test_a_node_reads_its_own_side_of_its_exit(nodes):
    tree = nodes.tree
    direct = np.flatnonzero(
        (nodes.exits == nodes.deaths) & (np.arange(len(tree.counts)) < tree.leaves)
    )
    features = nodes.features(direct).named()
    small = nodes.sides[direct] == 0
    assert 0 < small.sum() < len(direct)
    # A host may have grown within its round, but a leaf has not.
    np.testing.assert_allclose(features["exit_own_size"], np.log(tree.counts[direct]), rtol=1e-5)


def test_exits_lie_above_nodes_and_splits_within_them(nodes):
    tree = nodes.tree
    for node in range(tree.leaves, len(tree.counts) - 1):
        within = owners_of(tree.children, np.array([node])) == 0
        holder = tree.children[nodes.exits[node], nodes.sides[node]]
        assert within[tree.leaves + nodes.splits[node]]
        assert owners_of(tree.children, np.array([holder]))[node] == 0


def test_the_context_counts_what_is_chosen_below(hierarchy, nodes):
    tree, forecast = hierarchy.tree, hierarchy.forecast
    chosen = first_choice(tree, forecast)
    asked = np.array([chosen[0], len(tree.counts) - 1])
    context = nodes.context(forecast, chosen)(asked).named()
    np.testing.assert_allclose(np.expm1(context["chosen_below"]), [0, len(chosen)], rtol=1e-5)
    np.testing.assert_allclose(context["within_chosen"], [0, 1])


def test_a_barrier_is_the_highest_of_the_merges_inside_a_node(hierarchy):
    tree = hierarchy.tree
    heights = np.random.default_rng(0).normal(size=(2, len(tree.children)))
    highest = highest_inside(tree.children, heights)
    for node in range(tree.leaves, len(tree.counts), 7):
        inside = owners_of(tree.children, np.array([node]))[tree.leaves :] == 0
        np.testing.assert_array_equal(highest[:, node], heights[:, inside].max(axis=1))
