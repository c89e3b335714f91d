"""``stratascan sharpen`` from end to end."""

import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from stratascan.analysis.inspection import preparation_notes, reading_notes
from stratascan.analysis.preparation.plan import complete_rows, plan_preparation
from stratascan.analysis.settings import Settings
from stratascan.analysis.steps import say, step
from stratascan.core.arrays import BACKGROUND, Ints
from stratascan.core.errors import InputError
from stratascan.core.files import atomic_path
from stratascan.io.labels import Labels, encode_labels, locate_labels, without_gaps
from stratascan.io.readers import read_table
from stratascan.io.spreadsheet import write_csv
from stratascan.io.table import listing, origin
from stratascan.sharpening import Sharpening, sharpen

_WRITERS = {".csv": write_csv, ".parquet": pyarrow.parquet.write_table}


def sharpen_file(
    data: Path, labels: str, out: Path | None, settings: Settings, options: dict[str, Any]
) -> None:
    """Write each row's sharpened label, original label and score; incomplete rows get -1."""
    table, choices = read_table(data, part=settings.part), settings.choices
    label_table, column = locate_labels(labels)
    label_file, label_name = Path(origin(label_table).path), label_table.column_names[column]
    if out:
        _check_output(out, [data, label_file])
    if label_file.samefile(data) and label_name in table.column_names:
        choices = replace(choices, exclude=[*settings.exclude, label_name])
    if len(label_table) != len(table):
        label_table = without_gaps(label_table)
    given = encode_labels(label_table, column)
    if len(given.codes) != len(table):
        raise InputError(f"{data} has {len(table):,} rows, but {labels} has {len(given.codes):,}.")

    preparation = plan_preparation([table], choices)
    prepared = preparation.transform(preparation.measure([table]))
    complete = complete_rows(prepared, preparation.names, [table])
    say(*reading_notes({data.name: table}), *preparation_notes(preparation, prepared))
    with step("Sharpening"):
        result = sharpen(prepared[complete], given.codes[complete], **options)
    say(*_summary(result, given, options["noise"]))

    codes, scores = np.full(len(table), BACKGROUND), np.full(len(table), np.nan)
    codes[complete], scores[complete] = result.labels, result.scores[result.method]
    columns = {
        "row": np.arange(len(table)),
        "cluster": _as_given(codes, given),
        "original": _as_given(given.codes, given),
        "score": pa.array(scores, from_pandas=True),
    }
    if out:
        with atomic_path(out) as temporary:
            _WRITERS[out.suffix.lower()](pa.table(columns), temporary)
    elif sys.stdout.isatty():
        say("To keep the labels, add --out FILE.csv.")
    else:
        write_csv(pa.table(columns), sys.stdout.buffer)  # type: ignore[arg-type]


def _check_output(out: Path, inputs: list[Path]) -> None:
    if out.exists() and any(map(out.samefile, inputs)):
        raise InputError(f"{out} is an input, and would be replaced. Choose another --out.")
    if out.suffix.lower() not in _WRITERS or out.is_dir():
        raise InputError(f"{out}: --out must be a file ending in {' or '.join(_WRITERS)}.")
    if not out.parent.is_dir():
        raise InputError(f"{out}: there is no folder {out.parent}.")


def _as_given(codes: Ints, given: Labels) -> pa.Array:
    """The labels as the user wrote them, numbers or text."""
    if all(name == str(code) for code, name in given.names.items()):
        return pa.array(codes)
    present, places = np.unique(codes, return_inverse=True)
    return pa.array([given.names.get(code, str(BACKGROUND)) for code in present]).take(places)


def _summary(result: Sharpening, given: Labels, noise: str) -> list[str]:
    clustered = result.original_labels != BACKGROUND
    lines = [
        f"Moved {len(result.removed):,} of {clustered.sum():,} clustered rows to -1: "
        f"their {result.method} score is below {result.cutoff:.4g}."
    ]
    if (tied := np.sum(result.scores[result.method] == result.cutoff)) > 1:
        lines.append(f"{tied:,} rows score exactly that, and stay.")
    if not result.exact:
        lines.append("With so many rows, silhouettes are estimated and neighbour ranks capped.")
    if len(lost := np.setdiff1d(result.original_labels[clustered], result.labels)):
        lines.append(f"Removed entirely: {listing([given.names[code] for code in lost])}.")
    if noise == "cluster" and not clustered.all():
        lines.append(
            f"The {np.sum(~clustered):,} unlabelled rows were scored as one more cluster. "
            "--ignore-noise leaves them out."
        )
    return lines
