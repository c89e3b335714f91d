"""Wide data: images and embeddings, beside EVoC."""

import gzip
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.bench import SEED, Bench
from benchmarks.fits import OURS, QUALITY_NAMES, beside
from benchmarks.peers import peer
from stratascan.report.formats import Table

FASHION = Path("/usr/share/datasets/fashion-mnist")  # Debian's package dataset-fashion-mnist.


def embeddings(bench: Bench) -> Iterator[Table]:
    inputs = {f"{bench.size(200_000):,} unit vectors": bench.vectors_case(200_000)}
    if FASHION.exists():
        inputs["Fashion-MNIST"] = bench.saved_case("fashion", bench.size(70_000), _fashion)
    else:
        print(f"Skipped Fashion-MNIST: there is no {FASHION}.", file=sys.stderr)
    methods = [OURS, peer("EVoC", "evoc:EVoC")]
    rows = []
    for name, case in inputs.items():
        # Fashion-MNIST's ratio rests on short fits, which vary.
        rows += beside(
            name, bench.run([case], methods, (1, 2, 3) if "Fashion" in name else (SEED,))
        )
    header = ["Input", "Method", "Seconds", "Over ours", *QUALITY_NAMES]
    yield Table(
        "Both are given as float32. Fashion-MNIST's seconds are of three fits.", header, rows, 2
    )


def _fashion(rows: int) -> tuple[np.ndarray, np.ndarray]:
    """Fashion-MNIST (Xiao, Rasul and Vollgraf 2017), training and test images together."""

    def read(kind: str, header: int) -> np.ndarray:
        files = (FASHION / f"{part}-{kind}-ubyte.gz" for part in ("train", "t10k"))
        content = b"".join(gzip.decompress(file.read_bytes())[header:] for file in files)
        return np.frombuffer(content, np.uint8)

    X, y = read("images-idx3", 16).reshape(-1, 784), read("labels-idx1", 8)
    return X[:rows].astype(np.float32), y[:rows].astype(np.int64)
