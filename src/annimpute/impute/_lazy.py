"""Imputing a Dask array: fit on a subsample of the genes, then impute block by block on the workers.

Only the imputed values are computed and kept. The full matrix stays lazy, and is assembled when it is read or written.
"""

from dataclasses import dataclass, replace
from operator import attrgetter
from typing import Any

import dask
import dask.array as da
import numpy as np
from anndata import AnnData

from annimpute._core import records
from annimpute._core.arrays import Floats, Indices, Mask, compute_column_means, compute_quantiles, split_range
from annimpute._core.blocks import LARGE_GRAPH_CONFIG, count_values
from annimpute._core.matrix import Matrix, warn_of_empty_axes
from annimpute._core.outliers import MODEL_FITTING, OutlierBounds, warn_of_outlier_axes
from annimpute._core.scale import Scale
from annimpute._core.threads import Pool
from annimpute._inference.matrix import build_lazy_matrix
from annimpute.impute._imputer_run import ImputerRun, clip_estimate, warn_of_fallback
from annimpute.impute._method import BlockModel, Estimate, Task
from annimpute.impute._storage import scatter_values

_BLOCKS_PER_BATCH = 128  # The imputed values of a batch must fit in the memory of one worker.


@dataclass(frozen=True)
class _BlockContext:
    """The properties of the whole matrix that a worker needs to process a block of genes."""

    scale: Scale
    bounds: OutlierBounds
    nonempty_samples: Mask
    inlier_samples: Mask
    sample_medians: Floats

    def build_model_input(self, block: Floats) -> Floats:
        """Unusable genes are replaced with the sample medians, so that the others keep their indices."""
        matrix, samples = Matrix.from_values(block, self.scale, self.bounds), self.inlier_samples
        if not (unusable := self.find_unusable_genes(matrix)).any():
            return matrix.values[samples]
        medians = self.sample_medians[samples]
        placeholders = np.where(np.isnan(block[samples]), np.nan, medians[:, None]).astype(block.dtype)
        placeholders[0] = np.where(np.isnan(placeholders).all(axis=0), medians[0], placeholders[0])
        return np.where(unusable, placeholders, matrix.values[samples])

    def find_unusable_genes(self, matrix: Matrix) -> Mask:
        return matrix.outlier_features | np.isnan(matrix.values[self.inlier_samples]).all(axis=0)


def impute_lazily(
    run: ImputerRun, adata: AnnData, layer: str | None, gene_mask: Mask
) -> tuple[Any, dict[str, Any], dict[str, Any]]:
    """Return the imputed matrix and its companion layers, as Dask arrays, and the entries for the record."""
    if records.find_companions(adata.layers, layer):
        raise ValueError("This Dask array is already imputed. Load it first: adata = adata.to_memory().")
    matrix, subsample = build_lazy_matrix(adata, layer)
    measured: Any = matrix.measured
    samples, sample_medians = matrix.nonempty_samples, np.nan_to_num(compute_quantiles(subsample, 0.5))
    inlier_samples = samples & ~matrix.outlier_samples
    context = _BlockContext(matrix.scale, matrix.bounds, samples, inlier_samples, sample_medians)
    counts = count_values(matrix, attrgetter("values"), MODEL_FITTING)
    nonempty_genes = counts.usable > 0
    warn_of_empty_axes(samples, nonempty_genes)
    warn_of_outlier_axes(matrix.names, MODEL_FITTING, matrix.outlier_samples, counts.is_outlier_feature > 0)
    target_genes = nonempty_genes & (counts.missing > np.count_nonzero(~samples)) & gene_mask
    # The model has a row for each nonempty column of the matrix.
    row_to_column, column_to_row = np.flatnonzero(nonempty_genes), np.cumsum(nonempty_genes) - 1

    def build_task(rows: Indices) -> Task:
        training = context.build_model_input(measured[:, row_to_column[rows]].compute())
        return run.build_task(training, np.isnan(training), matrix.scale)

    assert run.method.fit_block_model is not None
    model = run.method.fit_block_model(build_task, len(row_to_column), **run.subset_options(inlier_samples))
    delayed_model = dask.delayed(model, traverse=False)

    def schedule_block(columns: slice) -> Any:
        rows = column_to_row[columns][target_genes[columns]]
        if not len(rows):
            empty = np.empty(0, measured.dtype)
            return Estimate(empty, sd=empty, draws=[empty] * run.options.get("draws", 0))
        inputs = row_to_column[model.get_required_rows(rows)]
        span = dask.delayed(measured[:, inputs[0] : inputs[-1] + 1])
        return dask.delayed(_impute_block)(delayed_model, span[:, inputs - inputs[0]], rows, context)

    # Gather the imputed values on the client, because anndata writes there, possibly after the cluster has closed.
    column_slices, parts = split_range(measured.shape[1], model.block_size), list[Estimate]()
    with dask.config.set(LARGE_GRAPH_CONFIG):
        for batch in run.pool.track(split_range(len(column_slices), _BLOCKS_PER_BATCH), "imputing"):
            parts += dask.compute(*map(schedule_block, column_slices[batch]), traverse=False)
    lengths, estimate = tuple(len(part.values) for part in parts), Estimate.from_parts(parts)
    warn_of_fallback(run.method.name, estimate.n_fallback, sum(lengths))
    blocks = measured.rechunk((-1, model.block_size))
    mask = da.isnan(blocks) & samples[:, None] & da.from_array(target_genes, model.block_size)

    def scatter_lazily(base: Any, values: Any) -> Any:
        chunked_values = da.from_array(values, (lengths,), name=False)
        return da.map_blocks(_scatter_block, base, mask, chunked_values, chunks=base.chunks, meta=base._meta)

    layers = {records.MASK_LAYER: mask, records.SD_LAYER: scatter_lazily(da.zeros_like(blocks), estimate.sd)}
    for number, draw in enumerate(estimate.draws, start=1):
        layers[f"{records.DRAW_PREFIX}{number}"] = scatter_lazily(blocks, draw)
    record: dict[str, Any] = {"n_filled": sum(lengths), "n_fallback": estimate.n_fallback}
    record |= {"n_ignored": int(counts.outliers.sum()), "scale": matrix.scale.kind}
    return scatter_lazily(blocks, estimate.values), layers, record | model.to_record(estimate.sd)


def _impute_block(model: BlockModel, block: Floats, rows: Indices, context: _BlockContext) -> Estimate:
    """`block` has the genes that `model` needs for `rows`. Outlier genes get their mean, and samples their median."""
    targets, inliers = block[:, np.searchsorted(model.get_required_rows(rows), rows)], context.inlier_samples
    matrix = Matrix.from_values(targets, context.scale, context.bounds)
    missing = (np.isnan(targets) & context.nonempty_samples[:, None]).T
    target_mask = missing & inliers & ~context.find_unusable_genes(matrix)[:, None]
    with Pool(1):
        prediction = model.impute_rows(
            lambda _: context.build_model_input(block).T, rows, target_mask[:, inliers]
        )
    stacked = np.full((2 + len(prediction.draws), np.count_nonzero(missing)), np.nan)
    stacked[:, target_mask[missing]] = prediction.sd, prediction.values, *prediction.draws
    genes, samples = np.nonzero(missing)
    gene_means = compute_column_means(matrix.values[inliers])
    fallback = np.where(inliers[samples], gene_means[genes], context.sample_medians[samples])
    estimate = Estimate(stacked[1], draws=list(stacked[2:])).apply_fallback(np.nan_to_num(fallback))
    estimate = clip_estimate(estimate, matrix.scale, matrix.values, genes)
    sd, values, *draws = np.array([stacked[0], estimate.values, *estimate.draws], dtype=block.dtype)
    return replace(estimate, values=values, sd=sd, draws=draws)


def _scatter_block(base: Floats, mask: Mask, values: Floats) -> Floats:
    genes, samples = np.nonzero(mask.T)
    return scatter_values(base, (samples, genes), values)
