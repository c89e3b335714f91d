"""What cytometry channels mean: which are markers, and how each should be transformed."""

import re

import numpy as np
import pyarrow as pa

from stratascan.core.arrays import Floats
from stratascan.core.errors import InputError
from stratascan.io.fcs.keywords import channel_names, keywords_of
from stratascan.io.fcs.spillover import uncompensated_name
from stratascan.io.table import LABEL_NAMES, as_floats, fold, is_numeric, origin

SCATTER = "scatter"
MASS_COFACTOR = 5.0
FLOW_COFACTOR = 150.0
_FLOW_RANGE = 2.0**18
_WIDEST_RANGE_FACTOR = 4
"""Ranges above 20 bits add headroom at the top, not noise at the bottom."""
_MIDDLE_OF_FIRST_DECADE = 5
"""Logarithmic amplifiers are set so that unstained cells fall in the first decade."""
LARGEST_TRANSFORMED = 15.0
"""The arcsinh of a million times the cofactor is 14.5."""
_LARGEST_DISPLAY_RANGE = 4096
_PROBE_ROWS = 5000

MARKER = re.compile(r"(?<![A-Za-z])CD\d|\d\)?D[id]\b|[A-Z\d]-A\b")
"""A marker's name, such as CD4, or that of a metal's or a dye's channel."""
_METAL = re.compile(r"^\(?[A-Z][a-z]?\d{2,3}\)?D[id]$")
_KINDS = {
    "time": r"^(hdr-t$|time\b|time_)",
    SCATTER: r"^(\w?fsc|\w?ssc|[fs]s\b|(forward|side) scatter|lightloss)",
    "label": r"^(sample_?id|file_?(num|number)|individual|original_?id|(sub)?cluster(_\d+)?)\b",
    "derived": r"^(t-?sne|umap|opt-?sne|flowsom|phenograph|probability$)",
    "quality control": (
        r"^(event|cell)[ _]?(length|#|num|count)|^(center|offset|width|residual|doublet)$|^hdr-"
        r"|pulse ?width|bead|^(dna|ir19[13]|19[13]ir)|^bckg|barcode|(^|[-_ ])bc\d|_dist$"
        r"|viab|\blive|dead|^l/?d\b|cisplatin|zombie|7-?aad|^pi$"
    ),
}


def is_cytometry(table: pa.Table, plain: bool = False) -> bool:
    """Whether the table is an FCS file, or an export that kept a cytometer's channel names or,
    unless ``plain``, its raw markers."""
    return _has_channels(table) or (not plain and bool(_raw_markers(table)))


def _has_channels(table: pa.Table) -> bool:
    telltale = re.compile(r"(?i)^(fsc[-_. ]?[ah]|event_length)$")
    return bool(origin(table).keywords) or any(map(telltale.match, table.column_names))


def _raw_markers(table: pa.Table) -> list[Floats]:
    """Some values of each marker, if many columns are named as markers and many of those run from
    noise near zero to far above it. A table of patients' cell counts does not."""
    named = [index for index, name in enumerate(table.column_names) if MARKER.search(name)]
    if len(named) < max(3, table.num_columns / 3):
        return []
    some = map(as_floats, filter(is_numeric, table[:_PROBE_ROWS].select(named).columns))
    known = [own for values in some if len(own := values[np.isfinite(values)])]
    low, middle, high = np.reshape(
        [np.quantile(own, [0.01, 0.5, 0.99]) for own in known], (-1, 3)
    ).T
    raw = (100 * low < high) & (10 * middle < high)
    return known if 3 * raw.sum() >= len(named) and high.max() > LARGEST_TRANSFORMED else []


def non_markers(table: pa.Table) -> dict[int, str]:
    """The columns that do not measure a marker, and what they hold instead."""
    channels, names = channel_names(table), table.column_names
    detectors = list(map(uncompensated_name, channels))
    kinds: dict[int, str] = {}
    for index, (channel, name) in enumerate(zip(detectors, names, strict=True)):
        for kind, pattern in _KINDS.items():
            if any(re.search(pattern, text, re.IGNORECASE) for text in (channel, name)):
                kinds.setdefault(index, kind)
        if fold(name) in LABEL_NAMES:
            kinds.setdefault(index, "label")
    rest = [index for index in range(len(names)) if index not in kinds]
    stained = [index for index in rest if not _is_bare(names[index], channels[index])]
    for index in rest:
        channel = channels[index]
        better = {re.sub(r"-[HW](?=>?$)", "-A", channel), re.sub(r" Lin$", " Log", channel)}
        twins = [
            i
            for i, other in enumerate(channels)
            if other != channel and (other in better or detectors[i] == channel)
        ]
        if any(twin in stained or index not in stained for twin in twins):
            kinds[index] = "second reading of a detector"
        elif index not in stained and 2 * len(stained) >= len(rest):
            kinds[index] = "no marker named"
    return kinds


def markers(table: pa.Table) -> list[int]:
    others = non_markers(table)
    return [i for i, column in enumerate(table.columns) if i not in others and is_numeric(column)]


def is_transformed(table: pa.Table) -> bool:
    """Whether the markers are on a display scale already. No keyword says so reliably."""
    indices = markers(table)
    if not indices or any(_log_floor(table, index) for index in indices):
        return False
    columns = table.select(indices).columns  # Converted one at a time, to spare memory.
    if np.mean([_looks_transformed(as_floats(column)) for column in columns]) >= 0.75:
        return True
    on_channel_scale = (
        np.nanmin(column) >= 0
        and np.nanmax(column) <= _range(table, index) <= _LARGEST_DISPLAY_RANGE
        for index, column in zip(indices, map(as_floats, columns), strict=True)
    )
    return not is_mass(table) and all(on_channel_scale)


def _looks_transformed(values: Floats) -> bool:
    parts = (values[:1000], values)  # The first few settle it for nearly all raw data.
    return not any(np.any(np.abs(part[np.isfinite(part)]) > LARGEST_TRANSFORMED) for part in parts)


def flow_cofactor(table: pa.Table, index: int, values: Floats) -> float | None:
    """The arcsinh cofactor for a channel of a flow cytometer, from its compensated values.

    arcsinh splits noise around zero into two false peaks once the noise is wider than the
    cofactor, so the instrument's usual cofactor is raised to clear the negative values.
    """
    if _range(table, index) >= _FLOW_RANGE and _looks_transformed(values) and np.any(values % 1):
        return None  # Even an empty detector of this range is noisier: it is transformed already.
    usual = FLOW_COFACTOR * min(_range(table, index) / _FLOW_RANGE, _WIDEST_RANGE_FACTOR)
    usual = _MIDDLE_OF_FIRST_DECADE * _log_floor(table, index) or usual
    negative = values[values < 0]
    noise = -np.quantile(negative, 0.05) if len(negative) >= max(20, len(values) / 100) else 0
    return float(f"{max(usual, noise, 1e-3):.2g}")


def _is_bare(name: str, channel: str) -> bool:
    """Whether the column is named only by its detector or isotope."""
    return (
        name in (channel, uncompensated_name(channel))
        or re.fullmatch(r"\d{2,3}[A-Z][a-z]?", name) is not None
    )


def is_mass(table: pa.Table) -> bool:
    if not _has_channels(table) and (raw := _raw_markers(table)):
        return all(values.min() >= -1 for values in raw)  # Counts, perhaps with zeros spread out.
    channels = channel_names(table)
    return (
        re.search(r"(?i)cytof|helios|dvs", keywords_of(table).text("cyt")) is not None
        or any(map(_METAL.match, channels))
        or any(fold(channel) in ("eventlength", "celllength") for channel in channels)
    )


def _range(table: pa.Table, index: int) -> float:
    try:
        return keywords_of(table).number(f"p{index + 1}r", _FLOW_RANGE)
    except InputError:  # Floating-point data can be read without it.
        return _FLOW_RANGE


def _log_floor(table: pa.Table, index: int) -> float:
    """The lowest value of a logarithmic amplifier, or 0 for a linear one."""
    decades, lowest = keywords_of(table).amplifier(index + 1)
    return lowest if decades > 0 else 0.0
