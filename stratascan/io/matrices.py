"""Binary formats that hold arrays: .npy, .npz, Parquet and .h5ad. None of them is unpickled."""

import warnings
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from stratascan.core.arrays import Array
from stratascan.core.errors import InputError, import_extra
from stratascan.io.limits import check_size
from stratascan.io.table import build_table, listing


def read_parquet(path: Path) -> pa.Table:
    with pyarrow.parquet.ParquetFile(path, page_checksum_verification=True) as file:
        check_size(file.metadata.num_rows, file.metadata.num_columns)
        table = file.read()
    table.validate(full=True)
    return build_table(table.column_names, table.columns)


def read_npy(path: Path) -> pa.Table:
    array = np.lib.format.open_memmap(path, mode="r")  # checks the length before any allocation
    names, columns = _array_columns(np.array(array), "x")
    return build_table(names, columns, matrix_columns=len(names) * (array.ndim == 2))


def read_npz(path: Path, part: str | None) -> pa.Table:
    """The matrix ``X`` (or the largest array), beside every vector of the same length."""
    with zipfile.ZipFile(path) as archive:
        check_size(sum(member.file_size for member in archive.infolist()) // 8, 1)
    with np.load(path, allow_pickle=False) as archive:
        arrays = dict(archive)
    if part is not None and part not in arrays:
        raise InputError(f"there is no array {part!r}. Its arrays are {listing(list(arrays))}.")
    given_names = arrays.pop("columns", np.array([])).astype(str).tolist()
    label_names = arrays.pop("label_names", np.array([])).astype(str).tolist()
    main = part or max(arrays, key=lambda key: (key == "X", arrays[key].size))
    matrix = arrays.pop(main)
    names, columns = _array_columns(matrix, "x" if matrix.ndim == 2 else main)
    if len(given_names) == len(names):
        names = given_names
    matrix_columns = len(names) * (matrix.ndim == 2)
    if "y" in arrays:  # The labels keep this name, so a coordinate has to give it up.
        names = [f"y ({main})" if name == "y" else name for name in names]
    for key, vector in arrays.items():
        if vector.shape in ((len(matrix),), (len(matrix), 1)):
            names.append(key)
            columns += _array_columns(vector, key)[1][:1]
        elif key == "y":
            raise InputError(f"y has shape {vector.shape}, but {main} has {len(matrix):,} rows.")
    return build_table(names, columns, matrix_columns=matrix_columns, label_names=label_names)


def load_anndata(path: Path) -> Any:
    with warnings.catch_warnings(action="ignore"):  # about repeated names, which do no harm
        return import_extra("anndata", "anndata").read_h5ad(path)


def read_h5ad(path: Path, part: str | None) -> pa.Table:
    """``X``, or the layer or ``obsm`` entry named by ``part``, and then the ``obs`` columns."""
    data = load_anndata(path)
    parts = {**data.obsm, **data.layers} | ({} if data.X is None else {"X": data.X})
    key = part or "X"
    if key not in parts:
        raise InputError(f"it has no matrix {key!r}. Choose --part from {listing(list(parts))}.")
    matrix = parts[key]
    check_size(*matrix.shape)
    dense = matrix.toarray() if hasattr(matrix, "toarray") else np.asarray(matrix)
    names, columns = _array_columns(dense, key)
    if key not in data.obsm:
        names = list(map(str, data.var_names))
    others = [name for name in parts if name != key]
    notes = [f"Read {key}; --part chooses from {listing(others)}."] if others else []
    obs = pa.Table.from_pandas(data.obs, preserve_index=False)
    return build_table(
        names + obs.column_names, [*columns, *obs.columns], matrix_columns=len(names), notes=notes
    )


def _array_columns(array: Array, stem: str) -> tuple[list[str], list[pa.Array]]:
    names: Sequence[str]
    if array.ndim == 1 and array.dtype.names:
        names, vectors = array.dtype.names, [array[name] for name in array.dtype.names]
    elif array.ndim == 1:
        names, vectors = [stem], [array]
    elif array.ndim == 2:
        check_size(*array.shape)
        names, vectors = [f"{stem}{n + 1}" for n in range(array.shape[1])], list(array.T)
    else:
        raise InputError(f"it holds an array of shape {array.shape}, not rows and columns.")
    return list(names), [pa.array(v.astype(v.dtype.newbyteorder("="))) for v in vectors]
