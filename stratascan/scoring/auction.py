"""The one-to-one matching of greatest total gain in a large sparse table, by Bertsekas's auction.

Solvers by shortest paths, such as SciPy's, take quadratic time when two labellings are unrelated.
"""

import numpy as np
from scipy import sparse

from stratascan.core.arrays import Floats, Ints
from stratascan.core.jit import kernel

# The least bid of each round. The total gain is short of the best by at most the last, per label.
_LEAST_BIDS = np.geomspace(1e-1, 1e-10, 12)
_EDGES_PER_CALL = 5_000_000  # Python sees a Ctrl-C only between calls of the kernel.
_NOBODY = -1


def match_sparse(gains: sparse.csr_array) -> Ints:
    """The column of each row, or -1 if it is best left out. Gains lie between 0 and 1."""
    rows, columns = gains.shape
    # An auction needs a square table with a full matching. So the table gets a mirror image, and
    # a row or column that is left out pairs with its own image, at no gain.
    square = sparse.block_array(
        [[gains, -sparse.eye_array(rows)], [-sparse.eye_array(columns), gains.T]], format="csr"
    )
    edges = square.indptr.astype(np.int64), square.indices.astype(np.int64), square.data.clip(0)
    price = np.zeros(rows + columns)
    for least_bid in _LEAST_BIDS:
        owner, bidders = np.full(len(price), _NOBODY), np.arange(len(price))
        waiting = len(bidders)
        while waiting:
            waiting = _bid(*edges, price, owner, bidders, waiting, least_bid, _EDGES_PER_CALL)
    partner = np.argsort(owner)[:rows]
    return np.where(partner < columns, partner, _NOBODY)


@kernel
def _bid(
    starts: Ints,
    columns: Ints,
    gains: Floats,
    price: Floats,
    owner: Ints,
    bidders: Ints,
    waiting: int,
    least_bid: float,
    most_edges: int,
) -> int:
    """Let the rows ``bidders[:waiting]`` bid for a while. Returns how many still have no column."""
    visited = 0
    while waiting and visited < most_edges:
        row = bidders[waiting - 1]
        choice, best, second = 0, -np.inf, -np.inf
        for edge in range(starts[row], starts[row + 1]):
            profit = gains[edge] - price[columns[edge]]
            if profit > best:
                choice, best, second = columns[edge], profit, best
            elif profit > second:
                second = profit
        visited += starts[row + 1] - starts[row]
        price[choice] += min(best - second, 1.0) + least_bid
        bidders[waiting - 1], owner[choice] = owner[choice], row
        if bidders[waiting - 1] == _NOBODY:
            waiting -= 1
    return waiting
