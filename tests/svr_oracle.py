"""SVR imputation as a plain loop over scikit-learn's SVR, with each model's inputs written out."""

import numpy as np
from sklearn.svm import SVR


def impute_with_sklearn(
    observed, *, coding="orthogonal", scale="zscore", center_genes=True, map_function=map, **parameters
):
    """Impute samples × genes that are not centred. `map_function` maps a function over the samples."""
    values, missing = observed.T, np.isnan(observed.T)
    n_samples = values.shape[1]
    gene_means = np.zeros((len(values), 1))
    if center_genes:
        origin = np.nanmean(values - np.nanmean(values, axis=1, keepdims=True), axis=0)
        gene_means = np.nanmean(values - origin, axis=1, keepdims=True)
    else:
        origin = {"zscore": np.nanmean, "minmax": np.nanmin}[scale](values, axis=0) if scale != "none" else 0
    centered = values - origin - gene_means
    units = {
        "zscore": np.nanstd(centered, axis=0),
        "minmax": np.nanmax(centered, axis=0) - np.nanmin(centered, axis=0),
    }
    unit = units.get(scale, np.ones(n_samples))
    completed = values.copy()

    def impute_sample(sample):
        others, targets = np.arange(n_samples) != sample, missing[:, sample]
        inputs, y = np.nan_to_num(centered[:, others]), centered[:, sample]
        extra_columns = [missing[:, others]] if coding == "orthogonal" else []
        if center_genes:
            shift = inputs.mean(axis=1, keepdims=True)
            inputs, y = inputs - shift, y - np.nanmean(centered[:, others], axis=1)
            max_weight = 0.5 * np.sqrt(np.nan_to_num(centered / unit).var(axis=0).sum()) / gene_means.std()
            extra_columns.append((gene_means + shift) * min(np.sqrt(n_samples) / np.median(unit), max_weight))
        inputs = inputs / unit[others]
        if coding == "row_average" and not center_genes:
            average = np.nanmean((centered / unit)[:, others], axis=1, keepdims=True)
            inputs = np.where(missing[:, others], average, inputs)
        inputs = np.hstack([inputs, *extra_columns])
        model = SVR(**parameters).fit(inputs[~targets], y[~targets] / unit[sample])
        completed[targets, sample] = (
            model.predict(inputs[targets]) * unit[sample] + (origin + gene_means + 0 * unit)[targets, sample]
        )

    list(map_function(impute_sample, np.flatnonzero(missing.any(axis=0))))
    return completed.T
