"""From patches of points to one tree: sums over groups, their features, and the merging."""
