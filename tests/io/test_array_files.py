"""NumPy, SciPy, Parquet and AnnData files: what counts as data, and what is never loaded."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from stratascan.core.errors import InputError
from stratascan.datasets import load_case, read_labels, read_table

X = np.random.default_rng(0).normal(size=(30, 4)).clip(0)


@pytest.fixture
def peak_megabytes():
    """Call it for the most that NumPy and Python have held since the first call."""

    def peak():
        if not tracemalloc.is_tracing():
            tracemalloc.start()
        return tracemalloc.get_traced_memory()[1] / 1e6

    yield peak
    tracemalloc.stop()


@pytest.mark.parametrize("layout", ["csr", "csc", "coo", "bsr", "dia"])
def test_a_sparse_matrix_is_read_as_its_values(tmp_path, layout):
    sparse.save_npz(tmp_path / "a.npz", sparse.csr_array(X).asformat(layout))
    np.testing.assert_array_equal(load_case(tmp_path / "a.npz").X, X)


def test_a_sparse_matrix_too_large_to_make_dense_is_refused(tmp_path):
    sparse.save_npz(tmp_path / "a.npz", sparse.eye_array(10_000, format="csr"))
    with pytest.raises(InputError, match="sparse matrix of 10,000 by 10,000"):
        read_table(tmp_path / "a.npz")


@pytest.mark.parametrize("suffix", [".npy", ".npz"])
def test_a_wide_matrix_is_refused_before_it_is_loaded(tmp_path, peak_megabytes, suffix):
    path = tmp_path / f"a{suffix}"
    (np.save if suffix == ".npy" else np.savez_compressed)(path, np.zeros((100, 30_000)))
    peak_megabytes()
    with pytest.raises(InputError, match="30,000 columns"):
        read_table(path)
    assert peak_megabytes() < 5


def test_unused_arrays_are_not_loaded(tmp_path, peak_megabytes):
    unused = {"images": np.zeros((30, 400, 400)), "notes": np.array({"a": 1})}
    np.savez_compressed(tmp_path / "a.npz", X=X, **unused)
    peak_megabytes()
    assert read_table(tmp_path / "a.npz").shape == X.shape
    assert peak_megabytes() < 5


def test_labels_beside_a_wide_matrix(tmp_path):
    np.savez_compressed(tmp_path / "a.npz", X=np.zeros((3, 30_000)), y=[4, 5, 4])
    assert read_labels(tmp_path / "a.npz").codes.tolist() == [4, 5, 4]


@pytest.mark.parametrize("index", [["barcode"], ["barcode", "depth"]])
def test_a_pandas_index_is_no_feature_unless_it_is_named(tmp_path, index):
    frame = pd.DataFrame(X).add_prefix("m").assign(barcode=np.arange(30) * 7 % 31 * 5)
    frame.assign(depth=X[:, 0] + 1).set_index(index).to_parquet(tmp_path / "a.parquet")
    assert not set(index) & set(load_case(tmp_path / "a.parquet").columns)
    assert load_case(tmp_path / "a.parquet", columns=index).columns == index


def test_a_pandas_index_is_no_candidate_for_the_labels(tmp_path):
    frame = pd.DataFrame({"kind": [3, 4, 3]}, index=pd.Index([9, 2, 5], name="barcode"))
    frame.to_parquet(tmp_path / "a.parquet")
    assert read_labels(tmp_path / "a.parquet").codes.tolist() == [3, 4, 3]


@pytest.fixture
def cells(tmp_path):
    anndata = pytest.importorskip("anndata")

    def save(matrix, **parts):
        obs = pd.DataFrame({"leiden": pd.Categorical(list("aba") * 10)}).rename(index=str)
        anndata.AnnData(matrix, obs, **parts).write_h5ad(tmp_path / "a.h5ad")
        return tmp_path / "a.h5ad"

    return save


def test_each_matrix_of_an_h5ad_file(cells):
    frame = pd.DataFrame(X[:, :2], columns=["east", "north"]).rename(index=str)
    path = cells(sparse.csr_matrix(X), layers={"twice": 2 * X}, obsm={"pca": -X, "place": frame})
    for part, expected in {None: X, "twice": 2 * X, "pca": -X, "place": frame}.items():
        table = read_table(path, part=part).drop_columns("leiden")
        np.testing.assert_array_equal(table.to_pandas(), expected)
    assert table.column_names == ["east", "north"]


def test_an_h5ad_file_with_many_genes_gives_its_labels_and_its_components(cells):
    path = cells(sparse.eye(30, 25_000, format="csr"), obsm={"X_pca": X})
    assert read_labels(f"{path}:leiden").names == read_labels(path).names == {0: "a", 1: "b"}
    assert read_table(path, part="X_pca").num_columns == 5
    with pytest.raises(InputError, match=r"25,000 columns.*Choose --part from X_pca"):
        read_table(path)


def test_an_h5ad_file_from_before_anndata_0_7(tmp_path):
    pytest.importorskip("anndata")
    with pytest.importorskip("h5py").File(tmp_path / "a.h5ad", "w") as file:
        file["X"] = X[:2, :1]
        file["obs"] = np.array([("c1", 1), ("c2", 0)], [("index", "S2"), ("louvain", "i1")])
        file["var"] = np.array([("CD3",)], [("index", "S3")])
        file["obsm"] = np.array([((1, 2),), ((3, 4),)], [("pca", "f4", (2,))])
        file["uns/louvain_categories"] = np.array(["B", "T"], "S1")
    table = read_table(tmp_path / "a.h5ad", part="pca")
    assert table.to_pydict() == {"pca1": [1, 3], "pca2": [2, 4], "louvain": ["T", "B"]}
    assert read_table(tmp_path / "a.h5ad").column_names == ["CD3", "louvain"]


def test_unused_layers_are_not_loaded(cells, peak_megabytes):
    path = cells(X, obsm={"images": np.zeros((30, 100_000))})
    peak_megabytes()
    assert read_table(path).num_columns == 5
    assert peak_megabytes() < 5


def test_a_fault_of_the_program_is_not_blamed_on_the_file(tmp_path, monkeypatch):
    def bug(*_, **__):
        raise TypeError("our own mistake")

    np.save(tmp_path / "a.npy", X)
    monkeypatch.setattr("pyarrow.table", bug)
    with pytest.raises(TypeError, match="our own mistake"):
        read_table(tmp_path / "a.npy")


def test_a_sound_file_of_the_wrong_kind_is_not_called_damaged(tmp_path):
    np.save(tmp_path / "complex.npy", X * 1j)
    np.savez(tmp_path / "nothing.npz")
    with pytest.raises(InputError, match="'x1' holds complex128"):
        read_table(tmp_path / "complex.npy")
    with pytest.raises(InputError, match="no array of data"):
        read_table(tmp_path / "nothing.npz")
