"""The kernels of the E step for a mixture of Student-t distributions over genes.

Each gene is evaluated under leave-one-out covariances, so that a small component cannot overfit its genes. That is a
rank-one downdate, which only rescales the step from the gene's previous imputed values.
"""

from typing import NamedTuple

import numpy as np

from annimpute._core import cholesky
from annimpute._core.arrays import Floats, Indices
from annimpute._core.compiled import compile_kernel

# A component this far below the best approximate log density is skipped, or removed from the gene's candidates.
_SKIP_MARGIN, _PRUNE_MARGIN = 3.5, 12.0
_MAX_EXACT_MISSING = 12  # With more missing values, the best component's covariance is used for all.
_MIN_DOWNDATE_RATIO = 0.05  # The fraction of a variance that remains after a gene is left out.
_MIN_RESPONSIBILITY = 0.02


class Components(NamedTuple):
    means: Floats
    precisions: Floats
    log_weights: Floats  # The log of each mixing proportion times the normalising constant.
    dof: float


class Posterior(NamedTuple):
    """Each array has one row per gene."""

    completed: Floats  # The measured values, with conditional means in the missing cells.
    responsibilities: Floats
    weights: Floats  # `responsibilities` times the gene's expected precision, which is low for an outlier.
    variances: Floats  # Zero in the measured cells.
    residuals: Floats  # A measured value minus its prediction from the gene's other cells.
    sum_variances: Floats  # The variance of the sum of the gene's missing values.
    log_likelihood: Floats
    candidates: Indices  # The components for the next iteration, best first, padded with -1.


@compile_kernel
def compute_gradients(
    completed: Floats, candidates: Indices, means: Floats, precisions: Floats, out: Floats
) -> None:
    """Write (completed − mean) · precision to `out` (genes × candidates × samples), one product per component."""
    n_genes, n_samples = completed.shape
    deviations, product = np.empty_like(completed), np.empty_like(completed)
    assignments, counts = np.empty((len(means), n_genes, 2), np.int32), np.zeros(len(means), np.int32)
    for gene in range(n_genes):
        for slot, k in enumerate(candidates[gene]):
            if k >= 0:
                assignments[k, counts[k], 0], assignments[k, counts[k], 1] = gene, slot
                counts[k] += 1
    for k, count in enumerate(counts):
        for row in range(count):
            gene = assignments[k, row, 0]
            for sample in range(n_samples):
                deviations[row, sample] = completed[gene, sample] - means[k, sample]
        if count:
            np.dot(deviations[:count], precisions[k], product[:count])
        for row in range(count):
            gene, slot = assignments[k, row, 0], assignments[k, row, 1]
            for sample in range(n_samples):
                out[gene, slot, sample] = product[row, sample]


@compile_kernel
def condition_on_measured(
    completed: Floats,
    starts: Indices,
    samples: Indices,
    candidates: Indices,
    gradients: Floats,
    self_weights: Floats,
    components: Components,
    out: Posterior,
    missing_scatter: Floats,
    stride: int,
) -> None:
    """Write `out`, and add the conditional covariances to the lower triangles of `missing_scatter`.

    `starts` and `samples` are those of a `MissingIndex`. `self_weights` is each gene's weight in each covariance.
    Only every `stride`-th gene adds to `missing_scatter` and gets variances.
    """
    means, precisions, log_weights, dof = components
    n_genes, n_slots, n_samples = gradients.shape
    max_missing = 0
    for gene in range(n_genes):
        max_missing = max(max_missing, starts[gene + 1] - starts[gene])
    systems, steps = np.empty((n_slots, max_missing, max_missing)), np.empty((n_slots, max_missing))
    scratch, mean_step = np.empty((max_missing, max_missing)), np.empty(max_missing)
    approximations, log_densities, densities = np.empty(n_slots), np.empty(n_slots), np.empty(n_slots)
    distances, step_scales = np.empty(n_slots), np.empty(n_slots)  # Distances are squared Mahalanobis.
    partial_variances = np.empty((len(means), n_samples), np.float32)  # Conditional on all other samples.
    log_partial_variances = np.empty((len(means), n_samples))
    for k in range(len(means)):
        for sample in range(n_samples):
            partial_variances[k, sample] = 1 / precisions[k, sample, sample]
            log_partial_variances[k, sample] = np.log(partial_variances[k, sample])

    for gene in range(n_genes):
        start, n_missing = starts[gene], starts[gene + 1] - starts[gene]
        exponent = (dof + n_samples - n_missing) / 2
        n_active = 0
        while n_active < n_slots and candidates[gene, n_active] >= 0:
            n_active += 1
        active = candidates[gene, :n_active]
        best_approximation = best_log_density = -np.inf
        for slot, k in enumerate(active):  # Approximate the log densities, with independent missing values.
            distance = np.float32(0)
            for sample in range(n_samples):
                distance += (completed[gene, sample] - means[k, sample]) * gradients[gene, slot, sample]
            distances[slot] = max(np.float64(distance), 1e-9)
            decrease = log_determinant = 0.0
            for index in range(start, start + n_missing):
                decrease += gradients[gene, slot, samples[index]] ** 2 * partial_variances[k, samples[index]]
                log_determinant += log_partial_variances[k, samples[index]]
            marginal_distance = max(distances[slot] - decrease, distances[slot] / 2)
            downdate_ratio = max(1 - self_weights[gene, k] * marginal_distance, _MIN_DOWNDATE_RATIO)
            log_kernel = exponent * np.log(1 + marginal_distance / downdate_ratio / dof)
            approximations[slot] = log_weights[k] + log_determinant / 2 - log_kernel
            best_approximation = max(best_approximation, approximations[slot])

        for slot, k in enumerate(active):  # Compute the exact steps and log densities.
            if approximations[slot] < best_approximation - _SKIP_MARGIN:
                log_densities[slot] = -np.inf
                continue
            system, step, distance = systems[slot], steps[slot], distances[slot]
            for row in range(n_missing):
                sample = samples[start + row]
                step[row] = gradients[gene, slot, sample]
                for column in range(row + 1):
                    system[row, column] = precisions[k, sample, samples[start + column]]
            cholesky.factorize_in_place(system, n_missing)
            cholesky.solve_in_place(system, n_missing, step)
            decrease, log_volume, volume = 0.0, 0.0, 1.0
            for row in range(n_missing):
                decrease += step[row] * gradients[gene, slot, samples[start + row]]
                volume *= system[row, row]
                if row % 16 == 15:  # One logarithm per 16 factors is fast, and avoids overflow.
                    log_volume, volume = log_volume + np.log(volume), 1.0
            downdate_ratio = max(1 - self_weights[gene, k] * distance, _MIN_DOWNDATE_RATIO)
            rank_one_weight = (1 - downdate_ratio) / downdate_ratio / distance  # By Sherman–Morrison.
            t = step_scales[slot] = (1 + rank_one_weight * distance) / (1 + rank_one_weight * decrease)
            downdate_term = rank_one_weight * (distance - t * decrease) ** 2
            distances[slot] = max(distance - t * decrease * (2 - t) + downdate_term, 0.0)
            log_volume += np.log(volume / np.sqrt(downdate_ratio * (1 + rank_one_weight * decrease)))
            log_densities[slot] = log_weights[k] + log_volume - exponent * np.log(1 + distances[slot] / dof)
            best_log_density = max(best_log_density, log_densities[slot])

        total_density = retained_density = 0.0
        for slot in range(n_active):
            log_density = log_densities[slot]
            densities[slot] = np.exp(log_density - best_log_density) if log_density > -np.inf else 0.0
            total_density += densities[slot]
        out.log_likelihood[gene] = best_log_density + np.log(total_density)
        min_density = min(_MIN_RESPONSIBILITY * total_density, 1.0)
        for slot in range(n_active):
            retained_density += densities[slot] if densities[slot] >= min_density else 0.0
        for row in range(n_missing):
            mean_step[row] = 0
        sum_second_moment = 0.0
        best_slot = np.argmax(densities[:n_active])
        n_inverted = n_missing if gene % stride == 0 else 0
        cholesky.invert_in_place(systems[best_slot], n_inverted, scratch)
        for slot, k in enumerate(active):  # Accumulate the moments of the mixture.
            if densities[slot] < min_density:
                continue
            responsibility = densities[slot] / retained_density
            variance_scale = (dof + distances[slot]) / (2 * exponent)
            out.responsibilities[gene, k] = responsibility
            out.weights[gene, k] = responsibility / variance_scale
            weight = np.float32(responsibility * step_scales[slot])
            for sample in range(n_samples):
                gradient = gradients[gene, slot, sample]
                out.residuals[gene, sample] += weight * gradient * partial_variances[k, sample]
            covariance = systems[slot if n_missing <= _MAX_EXACT_MISSING else best_slot]
            if n_missing <= _MAX_EXACT_MISSING and slot != best_slot:
                cholesky.invert_in_place(covariance, n_inverted, scratch)
            step_sum = 0.0
            for row in range(n_missing):
                change = -step_scales[slot] * steps[slot, row]
                mean_step[row] += responsibility * change
                step_sum += change
                out.variances[gene, samples[start + row]] += responsibility * change**2
            for row in range(n_inverted):
                sample = samples[start + row]
                out.variances[gene, sample] += responsibility * variance_scale * covariance[row, row]
                sum_second_moment -= responsibility * variance_scale * covariance[row, row]
                for column in range(row + 1):
                    entry = covariance[row, column]
                    missing_scatter[k, sample, samples[start + column]] += stride * responsibility * entry
                    sum_second_moment += 2 * responsibility * variance_scale * entry
            sum_second_moment += responsibility * step_sum**2
        step_sum = 0.0
        for row in range(n_missing):
            sample = samples[start + row]
            out.completed[gene, sample] += mean_step[row]
            out.variances[gene, sample] = max(out.variances[gene, sample] - mean_step[row] ** 2, 1e-12)
            out.residuals[gene, sample] = 0
            step_sum += mean_step[row]
        out.sum_variances[gene] = sum_second_moment - step_sum**2
        for rank in range(out.candidates.shape[1]):
            slot = int(np.argmax(approximations[:n_active]))
            is_retained = approximations[slot] > best_approximation - _PRUNE_MARGIN
            out.candidates[gene, rank] = active[slot] if is_retained else -1
            approximations[slot] = -np.inf
