"""Compare each native imputer with its counterpart in R."""

from collections.abc import Callable
from functools import partial
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from annimpute._bridge import session
from annimpute._core.arrays import Floats
from annimpute._core.docstrings import public
from annimpute._core.holdout import HoldoutPlan, Protocol, Rate, get_protocol_centering
from annimpute._core.options import Data, Jobs, Seed, get_choices, resolve_seed
from annimpute._core.threads import Pool
from annimpute._inference.matrix import build_matrix
from annimpute.impute._r_imputers.pca_methods import LLS_DONORS, get_default_n_pcs
from annimpute.impute._registry import R_METHODS
from annimpute.tl._evaluation.candidates import resolve_candidates
from annimpute.tl._evaluation.evaluate import score_candidate

type ComparedMethod = Literal["knn", "bpca", "lls", "svd", "ppca", "auto", "svr"]
type OptionPair = tuple[dict[str, Any], dict[str, Any]]


def _match_knn_options(r_method: str, values: Floats) -> OptionPair:
    native = {"k": 10, "weights": "uniform", "neighbors": "per_gene", "min_overlap": 0, "fallback": "sample"}
    return native, {"maxp": None, "rowmax": 1}


def _match_lls_options(r_method: str, values: Floats) -> OptionPair:
    k = int(np.clip(np.count_nonzero(~np.isnan(values).any(axis=0)), 1, LLS_DONORS))
    return {"k": k, "centered": False, "regularize": False}, {"k": k, "all_variables": False}


def _match_low_rank_options(r_method: str, values: Floats, **native_options: Any) -> OptionPair:
    n_pcs = get_default_n_pcs(r_method.removeprefix("pcaMethods."), values.T)
    return {"n_components": n_pcs, "centered": False, **native_options}, {"n_pcs": n_pcs}


class _Counterpart(NamedTuple):
    r_method: str
    match_options: Callable[[str, Floats], OptionPair] | None = None
    """Returns the native and the R options under which both methods compute the same values."""
    min_measured_count: int = 1
    """In a gene with fewer measured values, every donor correlates perfectly, and rounding selects among them."""


_COUNTERPARTS = {
    "knn": _Counterpart("impute.knn", _match_knn_options),
    "bpca": _Counterpart("pcaMethods.bpca", partial(_match_low_rank_options, max_iter=100, tol=0)),
    "lls": _Counterpart("pcaMethods.llsImpute", _match_lls_options, min_measured_count=3),
    "svd": _Counterpart("pcaMethods.svdImpute", partial(_match_low_rank_options, regularize=False)),
    "ppca": _Counterpart("pcaMethods.ppca", _match_low_rank_options),
    # R implements neither of these, so they are compared with its most widely used imputer.
    "auto": _Counterpart("impute.knn"),
    "svr": _Counterpart("impute.knn"),
}
_METRIC_COLUMNS = ["nrmse", "r_nrmse", "max_difference", "n_arbitrary", "seconds", "r_seconds"]


@public
def compare(
    data: Data,
    *,
    methods: ComparedMethod | list[ComparedMethod] | None = None,
    matched: bool = True,
    rate: Rate = 0.05,
    protocol: Protocol = "leak_free",
    layer: str | None = None,
    rng: Seed = 0,
    n_jobs: Jobs = 1,
) -> pd.DataFrame:
    """Mask measured values, and impute them with each native method and with its counterpart in R.

    Parameters
    ----------
    methods
        The native methods to check. By default all. `auto` and `svr` are compared with `impute.knn` at the default
        options, without a `max_difference`. R's bpca is slow.
    matched
        Give both sides the options under which they compute the same values. Only ppca then differs, since
        R's starts at random and approximates. With False, each side runs at its defaults.
    n_jobs
        The number of threads of the native methods. R runs on one.

    Returns
    -------
    table
        A row for each `method` and its `r_method`, with `nrmse` and `r_nrmse`, the `max_difference` between
        their imputed values, and `seconds` and `r_seconds`. `error` is the message of a failure. The difference
        excludes `n_arbitrary` values of `lls` in genes with under three measured values, where rounding picks donors.

    Examples
    --------
    >>> table = ai.r.compare(ai.datasets.example(), methods="knn")
    >>> bool(table.loc[0, "max_difference"] < 1e-6)
    True
    """
    names = [methods] if isinstance(methods, str) else methods or get_choices(ComparedMethod)
    matrix = build_matrix(data, layer).select_inliers()
    for name in names:
        session.call_r("requirePackage", R_METHODS[_COUNTERPARTS[name].r_method].method.r_package)
    seed = resolve_seed(rng)
    plan = HoldoutPlan(rate, "random", get_protocol_centering(matrix.values, protocol), seed)
    holdout = plan.draw_holdout(matrix.values)
    # For each hidden cell, this is the number of measured values that remain in its gene.
    measured_counts = (~np.isnan(holdout.masked_values)).sum(axis=0)[np.nonzero(holdout.hidden_mask)[1]]

    rows = []
    for name in Pool(label="compare").track(names):
        r_method, match_options, min_measured_count = _COUNTERPARTS[name]
        row: dict[str, Any] = {"method": name, "r_method": r_method, "error": ""}
        options = match_options(r_method, holdout.masked_values) if matched and match_options else ({}, {})
        candidates = resolve_candidates(list(zip((name, r_method), options, strict=True)))
        imputed = []
        for prefix, candidate in zip(("", "r_"), candidates, strict=True):
            try:
                values, scores = score_candidate(candidate, holdout, matrix, seed, n_jobs)
            except (RuntimeError, ValueError, MemoryError) as error:
                row["error"] = str(error)
            else:
                row |= {f"{prefix}{metric}": scores[metric] for metric in ("nrmse", "seconds")}
                imputed.append(values)
        is_comparable = measured_counts >= min_measured_count
        if match_options and not row["error"]:
            row["max_difference"] = np.abs(imputed[0] - imputed[1]).max(where=is_comparable, initial=0)
        rows.append(row | {"n_arbitrary": np.count_nonzero(~is_comparable)})
    return pd.DataFrame(rows, columns=["method", "r_method", *_METRIC_COLUMNS, "error"])
