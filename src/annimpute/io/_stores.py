"""Reading h5ad and zarr stores."""

from pathlib import Path
from typing import Any

import anndata

from annimpute.io._atomic import is_zarr
from annimpute.io._request import ReadRequest, translate_corruption_errors


def read_h5ad(path: Path, request: ReadRequest) -> anndata.AnnData:
    import h5py

    with translate_corruption_errors("h5ad file", OSError):
        with h5py.File(path) as store:
            _validate_store(store, request)
        return anndata.read_h5ad(path)


def read_zarr(path: Path, request: ReadRequest) -> anndata.AnnData:
    import zarr

    if not is_zarr(path):
        raise ValueError("The path is a directory, but not a zarr store. Name a file in it.")
    with translate_corruption_errors("zarr store", OSError, RuntimeError, KeyError):
        _validate_store(zarr.open_group(path, mode="r"), request)
        return anndata.read_zarr(path)


def _validate_store(store: Any, request: ReadRequest) -> None:
    if "obs" not in store or "var" not in store:
        raise ValueError("The store has no obs and var, so it does not hold an AnnData.")
    request.check_size(_count_bytes(store))


def _count_bytes(node: Any) -> int:
    if hasattr(node, "shape"):
        return (node.size or 0) * node.dtype.itemsize
    return sum(_count_bytes(node[key]) for key in node)
