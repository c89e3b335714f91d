"""Every measurement behind the manual's figures. Run ``python -m benchmarks --help``.

A section is a function that takes a ``Bench`` and yields tables. ``SECTIONS`` names them.
"""

from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]

# Those of docs/performance.md, which run by default.
SPEED = {
    "embeddings": "embeddings:embeddings",
    "million": "fits:million",
    "fivefold": "fits:fivefold",
    "threads": "fits:threads",
    "predict": "breadth:predict",
    "operations": "breadth:operations",
    "files": "files:files",
    "startup": "startup:startup",
    "kernel": "search:arithmetic",
    "graph": "search:graph",
    "recall": "search:recall",
    "add-ons": "fits:add_ons",
}
# Those of docs/quality.md, for which the name "quality" stands.
_ON_REAL_SETS = (
    *("wide", "counted", "fewer-classes", "real-confidence"),
    *("fine", "prediction", "ablation"),
)
QUALITY = {
    name: f"quality:{name.replace('-', '_')}"
    for name in (*_ON_REAL_SETS, "families", "growth", "multitudes", "mistakes", "confidence")
}
SECTIONS = (
    SPEED
    | QUALITY
    | {
        "panel": "fits:panel",
        "cytometry": "fits:cytometry",
        "scale": "fits:scale",
        "widths": "breadth:widths",
        "formats": "files:formats",
        "million-all": "fits:million_all",
        "article": "comparators:article",
        "comparators": "comparators:comparators",
        "dbscan": "comparators:dbscan",
        "spade": "spade:beside_densitree",
        "spade-properties": "spade:properties",
        "sharpening": "sharpening:accuracy",
        "studies": "studies:studies",
        "pictures": "pictures:pictures",
        "large-files": "large:files",
        "large-rare": "large:rare",
        "large-panel": "large:panel",
        "large-dask": "large:on_dask",
        "faults": "faults:faults",
    }
)
NEED_CYTOMETRY = ("cytometry", "recall", "spade", *_ON_REAL_SETS)
# --record rewrites what these have between <!-- SECTION --> and <!-- end -->.
PAGES = [
    ROOT / "docs" / f"{name}.md"
    for name in ("performance", "quality", "article", "spade", "sharpening", "studies", "large")
]
