"""Write, in the current folder, small stand-ins for the reader's files that the manual names."""

from pathlib import Path

import flowio
import numpy as np
import pandas as pd

MARKERS = ["CD3", "CD4", "CD8", "CD19"]
POSITIVE = {"helper": [1, 1, 0, 0], "cytotoxic": [1, 0, 1, 0], "B": [0, 0, 0, 1], "other": [0] * 4}


def events(seed):
    """Raw fluorescence of four populations, and each event's population."""
    rng = np.random.default_rng(seed)
    names = rng.choice(list(POSITIVE), 1200)
    stained = np.array([POSITIVE[name] for name in names])
    values = stained * rng.lognormal(8.5, 0.3, stained.shape) + rng.normal(0, 60, stained.shape)
    return pd.DataFrame(values, columns=MARKERS), names


if __name__ == "__main__":  # Collecting doctests imports this file.
    cells, populations = events(0)
    cells.to_csv("cells.csv", index=False)
    cells.assign(gate=populations).to_csv("gated.csv", index=False)
    pd.DataFrame({"population": populations}).to_csv("gates.csv", index=False)
    for seed, name in enumerate(["sample.fcs", "new.fcs"]):
        with Path(name).open("wb") as file:
            flowio.create_fcs(file, events(seed)[0].to_numpy().ravel(), MARKERS)
    Path("protocol.yaml").write_text(
        "{cases: [{family: moons_2d, n: 1000}], methods: [StrataSCAN]}"
    )
