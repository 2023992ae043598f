"""The registry of the native imputers and those that call R."""

from annimpute._core.options import get_choices
from annimpute.impute._auto.auto import auto
from annimpute.impute._baselines.constant import mean, zero
from annimpute.impute._baselines.downshift import downshift
from annimpute.impute._local_regression.fdv_spline import fdv_spline
from annimpute.impute._local_regression.lls import lls
from annimpute.impute._local_regression.lrfdv import fdv_lls, lrfdv
from annimpute.impute._low_rank.bpca import bpca
from annimpute.impute._low_rank.ppca import ppca
from annimpute.impute._low_rank.svd import svd
from annimpute.impute._neighbors.bagged_knn import bagged_knn
from annimpute.impute._neighbors.knn import knn
from annimpute.impute._public import Imputer, make_imputer
from annimpute.impute._r_imputers.impute_knn import impute_knn
from annimpute.impute._r_imputers.pca_methods import PcaMethod, pca_methods
from annimpute.impute._svr.svr import svr

_NATIVE = auto, bagged_knn, bpca, downshift, fdv_lls, fdv_spline, knn, lls, lrfdv, mean, ppca, svd, svr, zero
_R_MODULE = "annimpute.r._imputers"

METHODS = {method.name: make_imputer(method, "annimpute.impute") for method in _NATIVE}
R_FUNCTIONS = {method.name: make_imputer(method, _R_MODULE) for method in (impute_knn, pca_methods)}
R_METHODS = {"impute.knn": R_FUNCTIONS["impute_knn"]} | {
    f"pcaMethods.{name}": make_imputer(pca_methods, _R_MODULE, method=name) for name in get_choices(PcaMethod)
}


def get_imputer(name: str, *, with_r: bool = False) -> Imputer:
    if imputer := METHODS.get(name) or (with_r and R_METHODS.get(name)):
        return imputer
    r_choices = f", or from R's {', '.join(sorted(R_METHODS))}" if with_r else ""
    raise ValueError(f"There is no method {name!r}. Choose from {', '.join(METHODS)}{r_choices}.")
