"""The code path of every imputer: validate, read, impute and store."""

from typing import Any

import numpy as np
from anndata import AnnData

from annimpute import __version__
from annimpute._core import records, slots
from annimpute._core.arrays import Floats, Mask, find_nonempty_axes
from annimpute._core.limits import require_memory
from annimpute._core.matrix import NO_VALUE_MESSAGE, Matrix, warn_of_empty_axes
from annimpute._core.messages import format_imputer_call, format_mark_missing_call, select_interface_text
from annimpute._core.options import Genes, Jobs, Seed, get_per_sample_options, resolve_seed
from annimpute._core.outliers import MODEL_FITTING
from annimpute._core.threads import Pool
from annimpute._core.warnings import FallbackWarning, warn
from annimpute._inference.matrix import build_matrix
from annimpute.impute import _storage
from annimpute.impute._imputer_run import ImputerRun
from annimpute.impute._method import Method


def run_method(
    method: Method,
    data: Any,
    /,
    *,
    genes: Genes,
    layer: str | None,
    key_added: str | None,
    copy: bool,
    rng: Seed,
    n_jobs: Jobs,
    **options: Any,
) -> Any:
    stored = slots.get_stored_matrix(data, layer)
    _require_matrix_memory(method, stored)
    # A new layer starts from the measured values, so that it holds no other method's imputed values.
    is_new_layer = key_added not in (None, layer)
    _storage.validate_destination(data, layer, key_added, options.get("draws", 0))
    gene_mask = np.array(True) if genes is None else slots.get_feature_mask(data, genes)
    names = [name for name in get_per_sample_options(method.kernel) if options[name] is not None]
    labels = {name: slots.get_sample_values(data, options[name], name) for name in names}
    recorded_options = options | {name: labels[name] for name in names if not isinstance(options[name], str)}
    seed = resolve_seed(rng)
    record: dict[str, Any] = {"method": method.name, "options": recorded_options, "seed": seed}
    record |= {"version": __version__, "source": (layer or "X") if is_new_layer else None}

    with Pool(n_jobs, method.name) as pool:
        run = ImputerRun(method, options | labels, seed, pool)
        if method.fit_block_model is not None and isinstance(data, AnnData) and slots.is_lazy(stored):
            from annimpute.impute._lazy import impute_lazily

            imputed, companions, details = impute_lazily(run, data, layer, gene_mask)
            return _storage.store_result(data, layer, key_added, copy, imputed, companions, record | details)
        matrix = build_matrix(data, layer)
        keeps_previous = matrix.imputed_mask is not None and not is_new_layer
        base = slots.read_values(data, layer) if keeps_previous else matrix.measured
        target_mask = _find_targets(matrix, base, gene_mask)
        if target_mask.any():
            record |= {"n_ignored": matrix.warn_of_outliers(MODEL_FITTING), "scale": matrix.scale.kind}
        else:
            _warn_of_no_targets(data, matrix.imputed_mask, base)
        cells, estimate = run.impute_cells(matrix, target_mask)
        del matrix  # This frees a working copy before the result is allocated.

    imputed = _storage.scatter_values(base, cells, estimate.values)
    result = slots.wrap_like(stored, imputed)
    if not isinstance(data, AnnData):
        return result
    record = {"n_ignored": 0} | record | {"n_filled": len(estimate.values), "n_fallback": estimate.n_fallback}
    record |= estimate.details
    previous = records.read_companions(data, layer) if keeps_previous else {}
    companions = _storage.update_companions(previous, imputed, target_mask, cells, estimate)
    record = record if is_new_layer else _storage.attach_previous_record(data, layer, record)
    return _storage.store_result(data, layer, key_added, copy, result, companions, record)


def _require_matrix_memory(method: Method, stored: Any) -> None:
    shape: tuple[int, ...] = getattr(stored, "shape", ())
    if len(shape) == 2 and not slots.is_lazy(stored):
        job = f"{method.name} on {shape[0]:,} samples × {shape[1]:,} genes"
        hint = f"Take a subset. Of the methods, {format_imputer_call('auto')} needs the least memory"
        lazy_hint = ", and works block by block on anndata.experimental.read_lazy(zarr)."
        hint += select_interface_text(lazy_hint, shell=".", r=".")
        require_memory(method.bytes_per_cell * shape[0] * shape[1], job, hint)


def _find_targets(matrix: Matrix, base: Floats, gene_mask: Mask) -> Mask:
    """Return the missing cells of `base` in `gene_mask`, without empty samples and genes, which get a warning."""
    if not matrix.nonempty_samples.any():
        raise ValueError(NO_VALUE_MESSAGE)
    missing = np.isnan(base)
    sample_has_nan, gene_has_nan = find_nonempty_axes(missing)
    warn_of_empty_axes(matrix.nonempty_samples | ~sample_has_nan, matrix.nonempty_features | ~gene_has_nan)
    missing[~matrix.nonempty_samples] = False
    missing[:, ~(matrix.nonempty_features & gene_mask)] = False
    return missing


def _warn_of_no_targets(data: Any, imputed_mask: Mask | None, values: Floats) -> None:
    if imputed_mask is not None and imputed_mask.any():
        shell, r = "start from the original file", "start from the original object"
        hint = select_interface_text("call ai.pp.restore_missing first", shell=shell, r=r)
        summary = "The missing values are already imputed, so nothing changed."
        warn(FallbackWarning, summary, f"To impute them again, {hint}.")
    elif isinstance(data, AnnData) and np.mean(values == 0) > 0.01 and values.min() == 0:
        hint = f"If they mean 'not measured', mark them with {format_mark_missing_call('0')}."
        warn(FallbackWarning, "There is no missing value, and zeros are values.", hint)
