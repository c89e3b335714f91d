"""The one table reader: any supported file to a ``pyarrow.Table``."""

from pathlib import Path

import numpy as np
import pyarrow as pa

from stratascan.core.errors import InputError
from stratascan.io.delimited import read_delimited
from stratascan.io.fcs import read_fcs
from stratascan.io.limits import check_size
from stratascan.io.matrices import read_h5ad, read_npy, read_npz, read_parquet
from stratascan.io.table import annotate
from stratascan.io.workbook import read_workbook

FORMATS = {
    "FCS": (".fcs", ".lmd"),
    "text": (".csv", ".tsv", ".tab", ".txt", ".dat", ".gz"),
    "workbook": (".xlsx", ".xlsm", ".xls", ".ods"),
    "Parquet": (".parquet", ".pq"),
    "npy": (".npy",),
    "npz": (".npz",),
    "h5ad": (".h5ad",),
}
_SIGNATURES = {
    b"FCS2.0 ": "FCS",
    b"FCS3.0 ": "FCS",
    b"FCS3.1 ": "FCS",
    b"PAR1\x15": "Parquet",
    b"\x93NUMPY": "npy",
    b"\x89HDF": "h5ad",
}


def read_table(path: str | Path, raw: bool = False, *, part: str | None = None) -> pa.Table:
    """Read a file by its suffix. Any fault in it raises an `InputError` that names the cause.

    ``raw`` keeps an FCS file's stored values, without undoing ``$PnE`` and ``$PnG``. ``part``
    chooses an FCS data set (from 1), a sheet, an .npz array, or an .h5ad layer or ``obsm`` entry.
    """
    path = Path(path)
    try:
        with np.errstate(all="ignore"):
            table = _read(path, raw, part)
        check_size(*table.shape)
        if 0 in table.shape:
            raise InputError("it holds no rows of data.")
    except InputError as error:
        raise type(error)(f"{path}: {error}") from None
    except Exception as error:  # Each library has its own ways of failing on a damaged file.
        raise InputError(f"{path}: {_explain(error)}") from error
    return annotate(table, path=str(path))


def file_format(path: Path) -> str:
    for name, suffixes in FORMATS.items():
        if path.suffix.lower() in suffixes:
            return name
    known = " ".join(suffix for suffixes in FORMATS.values() for suffix in suffixes)
    raise InputError(f"its suffix is not one of {known}.")


def _read(path: Path, raw: bool, part: str | None) -> pa.Table:
    with path.open("rb") as file:
        start = file.read(8)
    if not start:
        raise InputError("it is empty.")
    name = file_format(path)
    for signature, actual in _SIGNATURES.items():
        if start.startswith(signature) and actual != name:
            raise InputError(f"its content is {actual}. Rename it to end in {FORMATS[actual][0]}.")
    match name:
        case "FCS":
            return read_fcs(path, part, raw)
        case "workbook":
            return read_workbook(path, part)
        case "npz":
            return read_npz(path, part)
        case "h5ad":
            return read_h5ad(path, part)
    if part is not None:
        raise InputError(f"it holds a single table, so there is no part {part!r}.")
    return {"text": read_delimited, "Parquet": read_parquet, "npy": read_npy}[name](path)


def _explain(error: Exception) -> str:
    if isinstance(error, FileNotFoundError | IsADirectoryError | PermissionError):
        return f"{error.strerror}."
    detail = f"{error} is missing" if isinstance(error, KeyError) else str(error) or repr(error)
    if "pickle" in detail or "Python objects" in detail:
        return "it holds pickled Python objects, which are never loaded. Save numbers or text."
    detail = " ".join(detail.split())[:200].rstrip(".")
    return f"it is truncated, damaged or not what its suffix says ({detail})."
