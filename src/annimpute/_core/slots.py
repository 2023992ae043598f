"""Reading a matrix and its annotation from an AnnData, a DataFrame or an array, and writing slots."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData, ImplicitModificationWarning
from numpy.typing import NDArray
from scipy import sparse

from annimpute._core.limits import require_memory
from annimpute._core.messages import format_count, format_names, select_interface_text
from annimpute._core.warnings import allow_duplicate_names, ignore_warnings


def get_stored_matrix(data: Any, layer: str | None = None) -> Any:
    """Return the samples × genes matrix without conversion."""
    if not isinstance(data, AnnData):
        if layer is not None:
            raise ValueError(f"layer={layer!r} needs an AnnData. Omit it, or wrap the matrix in AnnData.")
        return data
    if data.isbacked:
        raise ValueError("This AnnData is backed by a file. Load it first: adata = adata.to_memory().")
    layers = [key for key in data.layers if key is not None]
    if layer is None and data.X is None:
        raise ValueError(f"This AnnData has no X. Choose a layer with layer=; it has {format_names(layers)}.")
    if layer is not None and layer not in layers:
        raise ValueError(
            f"There is no layer {layer!r}; the layers are {format_names(layers)}. X is layer=None."
        )
    return data.X if layer is None else data.layers[layer]


def is_lazy(matrix: Any) -> bool:
    return hasattr(matrix, "__dask_graph__")


def read_values(data: Any, layer: str | None = None, *, allow_infinite: bool = False) -> NDArray[np.floating]:
    """Read-only samples × genes floats, with NaN for missing values. Floats keep their dtype and are not copied."""
    values = _replace_signaling_nan(_convert_to_floats(get_stored_matrix(data, layer))).view()
    values.flags.writeable = False
    if not allow_infinite and np.isinf(values).any():
        cells = np.argwhere(np.isinf(values))
        samples, genes = get_axis_names(data)
        hint = select_interface_text(
            "ai.pp.mark_missing(data, infinite=True)", shell="--na-values=-inf", r="x[is.infinite(x)] <- NA"
        )
        raise ValueError(
            f"The matrix has {format_count(len(cells), 'infinite value')}, first at sample "
            f"{str(samples[cells[0, 0]])!r}, gene {str(genes[cells[0, 1]])!r}. A common cause is the log "
            f"of 0. Mark them as missing with {hint}."
        )
    return values


def _replace_signaling_nan(values: NDArray[np.floating]) -> NDArray[np.floating]:
    """R's NA is a signalling NaN, which makes NumPy warn in every operation."""
    try:
        with np.errstate(invalid="raise", over="ignore"):
            values.sum()
    except FloatingPointError:
        return np.where(np.isnan(values), np.nan, values)
    return values


def _convert_to_floats(matrix: Any) -> NDArray[np.floating]:
    if is_lazy(matrix):
        raise ValueError(
            "This matrix is a Dask array, which only ai.impute.auto and the linear models of ai.tl.rank_genes accept. "
            "For other functions, load it first: adata = adata.to_memory()."
        )
    if sparse.issparse(matrix):
        require_memory(24 * np.prod(matrix.shape, dtype=float), "This sparse matrix", "Use a subset of it.")
        matrix = matrix.toarray()
    elif isinstance(matrix, pd.DataFrame):
        matrix = _convert_frame(matrix)
    elif not isinstance(matrix, np.ndarray):
        raise TypeError(
            f"Expected an AnnData, a DataFrame or a NumPy array, not {type(matrix).__name__}. "
            "Load a file with ai.read(path)."
        )
    if matrix.ndim != 2:
        raise ValueError(f"Expected a matrix of samples × genes, not an array of shape {matrix.shape}.")
    if matrix.dtype.kind not in "fiu":
        raise TypeError(
            f"The matrix holds {matrix.dtype} values, not real numbers. Move text into obs or var, "
            "use NaN for missing values, and convert with .astype(float)."
        )
    floats = matrix if matrix.dtype.kind == "f" else matrix.astype(float)
    return np.asarray(np.ma.filled(floats, np.nan))


def _convert_frame(frame: pd.DataFrame) -> NDArray[np.floating]:
    if text_columns := [name for name, dtype in frame.dtypes.items() if dtype.kind not in "fiu"]:
        raise TypeError(
            f"These columns are not numbers: {format_names(text_columns)}. Move annotation into the index, "
            "or convert them with pandas.to_numeric."
        )
    dtype = np.float32 if set(frame.dtypes) == {np.dtype("float32")} else np.float64
    return frame.to_numpy(dtype=dtype, na_value=np.nan)


def wrap_like(original: Any, values: NDArray[np.floating]) -> Any:
    """Return `values` in the container type of `original`."""
    if sparse.issparse(original):
        compressed = sparse.csr_matrix(values) if sparse.isspmatrix(original) else sparse.csr_array(values)
        return compressed.asformat(original.format)
    if isinstance(original, pd.DataFrame):
        frame = pd.DataFrame(values, index=original.index)
        dtypes = {
            index: dtype
            for index, dtype in enumerate(original.dtypes)
            if dtype.kind == "f" and dtype != values.dtype
        }
        return (frame.astype(dtypes) if dtypes else frame).set_axis(original.columns, axis=1)
    return values


def get_axis_names(data: Any) -> tuple[pd.Index, pd.Index]:
    """Return the sample names and the gene names, which for an array are indices."""
    if isinstance(data, AnnData):
        return data.obs_names, data.var_names
    if isinstance(data, pd.DataFrame):
        return data.index, data.columns
    return pd.RangeIndex(data.shape[0]), pd.RangeIndex(data.shape[1])


def load_annotation(table: Any) -> pd.DataFrame:
    """Load `obs` or `var` into memory, because a lazy AnnData leaves them on disk."""
    return table if isinstance(table, pd.DataFrame) else table.to_memory()


def get_sample_values(data: Any, source: Any, option: str) -> pd.Series:
    """Return one value per sample. `source` is the name of an `obs` column, or the values."""
    if not isinstance(source, str):
        return _align_values(source, get_axis_names(data)[0], option, "sample")
    if not isinstance(data, AnnData):
        raise ValueError(f"{option}={source!r} names an obs column, which needs an AnnData. Pass the values.")
    matches = [name for name in data.obs.columns if str(name).casefold() == source.casefold()]
    if (source := matches[0] if len(matches) == 1 else source) not in data.obs.columns:
        table = select_interface_text("obs", shell="the samples' annotation", r="the samples' data")
        raise ValueError(
            f"{option}={source!r} is not a column of {table}, which has {format_names(data.obs.columns, 12)}."
        )
    return load_annotation(data.obs)[source]


def get_feature_values(data: Any, source: Any, option: str) -> pd.Series:
    """Return one value per gene. `source` is the name of a `var` column, or the values."""
    if not isinstance(source, str):
        return _align_values(source, get_axis_names(data)[1], option, "gene")
    if not isinstance(data, AnnData) or source not in data.var:
        columns = format_names(data.var, 12) if isinstance(data, AnnData) else "none"
        raise ValueError(
            f"{option}={source!r} is not a column of the genes' annotation, which has {columns}."
        )
    return data.var[source]


def _align_values(source: Any, index: pd.Index, option: str, noun: str) -> pd.Series:
    """Align `source` with `index`: by name if it is a Series with those names, and otherwise by position."""
    is_named = isinstance(source, pd.Series) and not isinstance(index, pd.RangeIndex)
    if is_named and not source.index.equals(index) and index.isin(source.index).any():
        if source.index.has_duplicates or not index.isin(source.index).all():
            raise ValueError(
                f"The {select_interface_text('index', r='names')} of {option} must name each {noun} once. "
                f"It lacks {format_names(index.difference(source.index))}. To match by position, pass "
                f"{select_interface_text('its .to_numpy()', r='it through unname()')}."
            )
        return source.loc[index]
    if len(source) != len(index):
        raise ValueError(f"{option} has {len(source)} values for {len(index)} {noun}s. Pass one per {noun}.")
    values = getattr(source, "array", source if hasattr(source, "categories") else list(source))
    return pd.Series(values, index)


def get_feature_mask(data: Any, genes: Any) -> NDArray[np.bool_]:
    """Convert `genes`, which holds names (indices, for an array) or one boolean per gene, to a mask."""
    available = get_axis_names(data)[1].astype(str)
    requested = pd.Index([genes] if isinstance(genes, str) else list(genes))
    if requested.inferred_type == "boolean":
        return _align_values(genes, get_axis_names(data)[1], "genes", "gene").to_numpy(bool)
    if len(unknown := requested[~requested.astype(str).isin(available)]):
        raise ValueError(
            f"These genes are not in the data: {format_names(unknown)}. Use names like {format_names(available[:2])}."
        )
    return available.isin(requested.astype(str))


def write_slots(
    adata: AnnData,
    *,
    copy: bool = False,
    layers: Mapping[str | None, Any] | None = None,
    var: Mapping[str, Any] | None = None,
    uns: Mapping[str, Any] | None = None,
) -> AnnData | None:
    """Set every slot or none of them. The layer None is X, and the value None removes an entry.

    Arrays are replaced and never written into, so `.raw` and the parent of a view do not change.
    """
    changes = [
        (slot, key, value)
        for slot, entries in {"layers": layers, "var": var, "uns": uns}.items()
        for key, value in (entries or {}).items()
    ]
    with ignore_warnings(ImplicitModificationWarning), allow_duplicate_names():
        target = adata.copy() if copy else adata
        if target.is_view:
            target.uns = dict(target.uns)  # Any assignment detaches a view from its parent.
        originals = [(slot, key, getattr(target, slot).get(key)) for slot, key, _ in changes]
        try:
            for change in changes:
                _set_slot(target, *change)
        except BaseException:
            for change in originals:
                _set_slot(target, *change)
            raise
    return target if copy else None


def _set_slot(adata: AnnData, slot: str, key: str | None, value: Any) -> None:
    if value is not None:
        getattr(adata, slot)[key] = value
    elif key in getattr(adata, slot):
        del getattr(adata, slot)[key]
