import numpy as np
import pytest

import annimpute as ai

pytestmark = pytest.mark.rpy2


@pytest.fixture
def values():
    return ai.datasets.example(n_samples=10, n_genes=120).X


def evaluate_in_r(code, values=None):
    """Evaluate `code` on the genes × samples matrix `x`, converted by rpy2 and not by the wire format."""
    from rpy2.robjects import FloatVector, r

    if values is None:
        return r(code)
    x = r["matrix"](FloatVector(values.ravel()), ncol=len(values))
    return np.asarray(r(f"function(x) {{ x[is.nan(x)] <- NA; {code} }}")(x)).T


COMPLETE_OBS = "pcaMethods::completeObs"


@pytest.mark.parametrize(
    ("name", "options", "code"),
    [
        ("impute.knn", {}, "impute::impute.knn(x)$data"),
        ("impute.knn", {"k": 3.0, "maxp": 50}, "impute::impute.knn(x, k = 3, maxp = 50)$data"),
        ("pcaMethods.bpca", {}, f"{COMPLETE_OBS}(pcaMethods::pca(x, 'bpca', nPcs = 9))"),
        ("pcaMethods.svdImpute", {}, f"t({COMPLETE_OBS}(pcaMethods::pca(t(x), 'svdImpute', nPcs = 2)))"),
        (
            "pcaMethods.nipals",
            {"n_pcs": 3, "cases": "genes", "scale": "uv"},
            f"{COMPLETE_OBS}(pcaMethods::pca(x, 'nipals', nPcs = 3, scale = 'uv'))",
        ),
        ("pcaMethods.llsImpute", {"k": 30}, f"t({COMPLETE_OBS}(pcaMethods::llsImpute(t(x), k = 30)))"),
    ],
)
def test_imputed_values_match_the_r_package(values, name, options, code):
    np.testing.assert_allclose(ai.r.METHODS[name](values, **options), evaluate_in_r(code, values), rtol=1e-10)


def test_k_above_the_gene_count_uses_all_donors():
    values = np.arange(1.0, 21).reshape(4, 5)
    values[0, 0] = np.nan
    assert ai.r.impute_knn(values, k=10)[0, 0] == 3.5


def test_a_gene_above_rowmax_is_imputed_with_its_mean(values):
    values[:, 0] = [np.nan] * 8 + [20, 22]
    np.testing.assert_array_equal(ai.r.impute_knn(values)[:8, 0], 21)


def test_lls_is_invariant_to_gene_order(values):
    options = {"method": "llsImpute", "k": 4, "all_variables": True, "max_steps": 3}
    forward, backward = (ai.r.pca_methods(values[:, ::step], **options) for step in (1, -1))
    np.testing.assert_allclose(forward, backward[:, ::-1])


@pytest.mark.parametrize("name", ["impute.knn", "pcaMethods.ppca"])
def test_random_state_console_and_search_path_are_unchanged(values, name, capfd):
    evaluate_in_r("set.seed(5); expected <- runif(1); set.seed(5); attached <- search()")
    ai.r.METHODS[name](values, **({"maxp": 50} if name == "impute.knn" else {}))
    assert list(evaluate_in_r("c(runif(1) == expected, identical(search(), attached))")) == [True, True]
    evaluate_in_r("rm(.Random.seed)")
    ai.r.METHODS[name](values)
    assert not evaluate_in_r("exists('.Random.seed')")[0]
    assert capfd.readouterr() == ("", "")


def test_ppca_depends_on_rng(values):
    assert not np.array_equal(*(ai.r.pca_methods(values, method="ppca", rng=seed) for seed in (1, 2)))


def test_pca_methods_warns_on_centered_genes(values):
    with pytest.warns(ai.FallbackWarning, match="centred"):
        ai.r.pca_methods(values - np.nanmean(values, axis=0), method="ppca")


def test_pca_methods_rejects_options_of_other_methods(values):
    with pytest.raises(ValueError, match="bpca does not use k"):
        ai.r.pca_methods(values, k=3)
    with pytest.raises(ValueError, match="llsImpute does not use n_pcs"):
        ai.r.pca_methods(values, method="llsImpute", n_pcs=3)


def test_r_warnings_are_reissued_in_python(values):
    with pytest.warns(ai.RWarning, match="max iterations"):
        ai.r.pca_methods(values, method="ppca", max_steps=2)


def test_bpca_accepts_duplicate_samples(values):
    values[1] = values[0]
    imputed = ai.r.pca_methods(values, max_steps=20)
    np.testing.assert_allclose(imputed[0], imputed[1])
    np.testing.assert_allclose(imputed[0], np.nanmean(values, axis=0), atol=3)
