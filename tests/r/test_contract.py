"""The imputers' contract suite, applied to R's imputers."""

import pytest
from impute import test_contract as contract
from impute.test_contract import adata, ignore_convergence_warnings  # noqa: F401

import annimpute as ai

pytestmark = pytest.mark.rpy2

EXCLUDED_TESTS = {
    # R's imputed values do collapse, and are returned with a warning.
    "test_imputed_values_do_not_collapse_on_centered_genes",
    # A single call into R reports no progress.
    "test_progress_bar_is_shown_only_for_long_jobs_on_terminal",
    # These choose their own methods.
    "test_beats_gene_mean_without_fallback",
    "test_method_that_returns_only_nan_violates_contract",
    "test_contract_holds_for_any_small_matrix",
    "test_mostly_missing_gene_is_imputed_near_its_mean",
}
globals().update(
    {
        name: test
        for name, test in vars(contract).items()
        if name.startswith("test_") and name not in EXCLUDED_TESTS
    }
)


@pytest.fixture(params=["impute.knn", "pcaMethods.ppca"])
def impute(request):
    return ai.r.METHODS[request.param]


# nipals is excluded, because it fails on pure noise with an error that recommends another method.
@pytest.mark.parametrize("name", sorted(set(ai.r.METHODS) - {"pcaMethods.nipals"}))
def test_mostly_missing_gene_is_imputed_near_its_mean(name):
    contract.test_mostly_missing_gene_is_imputed_near_its_mean(ai.r.METHODS[name])


@pytest.mark.parametrize("name", ["bpca", "svdImpute", "nipals", "llsImpute"])
@pytest.mark.parametrize("degeneracy", ["identical", "constant", "one value", "five genes"])
def test_other_pca_methods_accept_degenerate_data(name, adata, degeneracy):  # noqa: F811
    impute = ai.r.METHODS[f"pcaMethods.{name}"]
    contract.test_degenerate_data_gets_finite_bounded_values(impute, adata, degeneracy)
