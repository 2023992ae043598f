"""Imputers. All accept the same data, store their result the same way, and are listed in `METHODS`."""

from typing import TYPE_CHECKING

import lazy_loader

from annimpute._core.warnings import ConvergenceWarning
from annimpute.impute._registry import METHODS

if TYPE_CHECKING:
    from annimpute.impute._fitted.model import Model, fit, load

auto = METHODS["auto"]
svr, lrfdv, bagged_knn = METHODS["svr"], METHODS["lrfdv"], METHODS["bagged_knn"]
knn, lls, fdv_lls, fdv_spline = METHODS["knn"], METHODS["lls"], METHODS["fdv_lls"], METHODS["fdv_spline"]
bpca, ppca, svd = METHODS["bpca"], METHODS["ppca"], METHODS["svd"]
mean, zero, downshift = METHODS["mean"], METHODS["zero"], METHODS["downshift"]

# These are imported lazily, so that listing the methods does not import anndata.
__getattr__ = lazy_loader.attach(__name__, submod_attrs={"_fitted.model": ["Model", "fit", "load"]})[0]

__all__ = ["METHODS", "ConvergenceWarning", "Model", "fit", "load", *METHODS]
