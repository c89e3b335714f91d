"""NumPy's .npy and .npz files, and SciPy's sparse .npz. None of them is unpickled."""

import math
import zlib
from collections.abc import Sequence
from pathlib import Path
from tokenize import TokenError
from typing import IO, NamedTuple
from zipfile import BadZipFile, ZipFile

import numpy as np
import pyarrow as pa
from numpy.lib import format as npy

from stratascan.core.arrays import Array
from stratascan.core.errors import InputError
from stratascan.core.text import clipped, decode, quoted
from stratascan.io.checks import MAX_COLUMNS, check_size, damaged_if
from stratascan.io.table import Request, build_table, listing
from stratascan.io.vectors import sparse_table

MAX_SPARSE_CELLS = 25_000_000
"""A sparse matrix is made dense, so a small file could otherwise fill the memory."""
_BAD_ARRAY = (ValueError, EOFError, SyntaxError, TokenError)
# zipfile raises RuntimeError where the flags call for a password or an unknown compression.
_BAD_ARCHIVE = (*_BAD_ARRAY, BadZipFile, zlib.error, OSError, RuntimeError)


class _Header(NamedTuple):
    """What is known of an array before it is loaded."""

    shape: tuple[int, ...]
    dtype: np.dtype

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def width(self) -> int:
        return self.shape[1] if len(self.shape) == 2 else len(self.dtype.names or "x")


def read_npy(path: Path, request: Request) -> pa.Table:
    """A matrix, a vector or a record array."""
    rows = request.rows
    with path.open("rb") as file:
        _check_array(_read_header(file), rows)
    with damaged_if(*_BAD_ARRAY):
        array = npy.open_memmap(path, mode="r")  # checks the length before any allocation
    names, columns = array_columns(np.array(array[rows.start : rows.stop] if rows else array), "x")
    matrix_columns, file_rows = len(names) if array.ndim == 2 else 0, len(array) if rows else 0
    return build_table(names, columns, matrix_columns=matrix_columns, file_rows=file_rows)


def read_npz(path: Path, request: Request) -> pa.Table:
    """The matrix ``X`` (or the largest array), beside every vector of the same length.

    No other array is loaded.
    """
    with damaged_if(*_BAD_ARCHIVE):
        archive = ZipFile(path)
    with archive:
        headers = _read_headers(archive)
        if {"format", "shape", "data"} <= headers.keys() and headers["format"].shape == ():
            return _sparse_table(path, archive, headers, request)
        return _dense_table(archive, headers, request)


def array_columns(array: Array, stem: str) -> tuple[list[str], list[pa.Array]]:
    """The names and columns of a matrix, a vector or a record array."""
    names: Sequence[str]
    if array.ndim == 1 and array.dtype.names:
        names, vectors = array.dtype.names, [array[name] for name in array.dtype.names]
    elif array.ndim == 1:
        names, vectors = [stem], [array]
    else:
        names, vectors = [f"{stem}{n + 1}" for n in range(array.shape[1])], list(array.T)
    return list(names), list(map(_as_column, names, vectors, strict=True))


def _as_column(name: str, vector: Array) -> pa.Array:
    try:
        return pa.array(vector.astype(vector.dtype.newbyteorder("="), copy=False))
    except pa.ArrowException, UnicodeError:
        held = clipped(str(vector.dtype)) if vector.ndim == 1 else "arrays"
        raise InputError(f"column {quoted(name)} holds {held}, which cannot be read.") from None


def _dense_table(archive: ZipFile, headers: dict[str, _Header], request: Request) -> pa.Table:
    main = _main_array(headers, request.part)
    shape = headers[main].shape
    beside = [
        key
        for key, header in headers.items()
        if key not in (main, "columns", "label_names")
        and header.shape in (shape[:1], (*shape[:1], 1))
    ]
    if "y" in headers and "y" not in (main, *beside):
        raise InputError(f"y has shape {headers['y'].shape}, but {clipped(main)} has {shape}.")
    names: list[str] = []
    columns: list[pa.Array] = []
    if not (request.labels_only and beside and headers[main].width > MAX_COLUMNS):
        matrix = _load(archive, headers, main)
        names, columns = array_columns(matrix, "x" if matrix.ndim == 2 else main)
    if "columns" in headers and headers["columns"].shape == (len(names),):
        names = _load_texts(archive, headers, "columns")
    matrix_columns = len(names) if len(shape) == 2 else 0
    if "y" in beside:  # The labels keep this name, so a coordinate has to give it up.
        names = [f"y ({main})" if name == "y" else name for name in names]
    check_size(shape[0], len(beside))
    for key in beside:
        names.append(key)
        columns.append(array_columns(_load(archive, headers, key), key)[1][0])
    named = "label_names" in headers
    label_names = _load_texts(archive, headers, "label_names") if named else []
    return build_table(names, columns, matrix_columns=matrix_columns, label_names=label_names)


def _main_array(headers: dict[str, _Header], part: str | None) -> str:
    keys = [key for key in headers if key not in ("columns", "label_names")]
    if not keys:
        raise InputError("it holds no array of data.")
    if part is not None and part not in keys:
        raise InputError(f"there is no array {quoted(part)}. Its arrays are {listing(keys)}.")
    return part or max(keys, key=lambda key: (key == "X", headers[key].size))


def _sparse_table(
    path: Path, archive: ZipFile, headers: dict[str, _Header], request: Request
) -> pa.Table:
    """A file from ``scipy.sparse.save_npz``."""
    from scipy.sparse import load_npz

    if (part := request.part) is not None:
        raise InputError(f"it holds one sparse matrix, so there is no part {quoted(part)}.")
    if headers["shape"].shape != (2,) or headers["shape"].dtype.kind not in "iu":
        raise InputError("it holds a sparse array that is not of rows and columns.")
    rows, width = _load(archive, headers, "shape").tolist()
    stays_sparse = width > (request.widest_dense or math.inf)
    check_size(*((rows + headers["data"].size, 2) if stays_sparse else (rows, width)))
    if request.widest_dense is None and max(rows * width, headers["data"].size) > MAX_SPARSE_CELLS:
        raise InputError(
            f"its sparse matrix of {rows:,} by {width:,} is beyond the limit of "
            f"{MAX_SPARSE_CELLS:,} cells. Reduce it first, for example with TruncatedSVD."
        )
    with damaged_if(*_BAD_ARCHIVE, KeyError):
        matrix = load_npz(path)
        if hasattr(matrix, "check_format"):  # `toarray` trusts the indices.
            matrix.check_format(full_check=True)
    if stays_sparse:
        if matrix.dtype.kind == "c" or not np.isfinite(matrix.tocsr().data).all():
            raise InputError("its sparse matrix holds NaN, infinity or complex numbers.")
        return sparse_table(matrix)
    names, columns = array_columns(matrix.toarray(order="F"), "x")
    return build_table(names, columns, matrix_columns=width)


def _read_headers(archive: ZipFile) -> dict[str, _Header]:
    headers = {}
    for name in archive.namelist():
        if name.endswith(".npy"):
            with damaged_if(*_BAD_ARCHIVE), archive.open(name) as member:
                headers[name.removesuffix(".npy")] = _read_header(member)
    return headers


def _read_header(file: IO[bytes]) -> _Header:
    with damaged_if(*_BAD_ARRAY):
        first_version = npy.read_magic(file) == (1, 0)
        read = npy.read_array_header_1_0 if first_version else npy.read_array_header_2_0
        shape, _, dtype = read(file)
    return _Header(shape, dtype)


def _check_array(header: _Header, rows: range | None = None) -> None:
    if header.dtype.hasobject:
        raise InputError(
            "it holds pickled Python objects, which are never loaded. Save numbers or text."
        )
    if len(header.shape) not in (1, 2):
        raise InputError(f"it holds an array of shape {header.shape}, not rows and columns.")
    check_size(len(rows) if rows else header.shape[0], header.width)


def _load(archive: ZipFile, headers: dict[str, _Header], key: str) -> Array:
    _check_array(headers[key])
    with damaged_if(*_BAD_ARCHIVE), archive.open(f"{key}.npy") as member:
        return npy.read_array(member, allow_pickle=False)


def _load_texts(archive: ZipFile, headers: dict[str, _Header], key: str) -> list[str]:
    texts = _load(archive, headers, key).ravel().tolist()
    return [decode(text) if isinstance(text, bytes) else str(text) for text in texts]
