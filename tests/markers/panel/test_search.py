import itertools

import numpy as np
import pytest

from annimpute._markers.panel.search import Separation, search_gene_set


@pytest.mark.parametrize("seed", range(6))
def test_genetic_search_matches_exhaustive_search(seed):
    rng = np.random.default_rng(seed)
    correlations = np.corrcoef(
        rng.normal(size=(22, 4)) @ rng.normal(size=(4, 40)) + rng.normal(size=(22, 40))
    )
    differences = rng.normal(size=22)
    gene_sets = np.array(list(itertools.combinations(range(22), 5)))
    weights = np.linalg.solve(
        correlations[gene_sets[:, :, None], gene_sets[:, None]], differences[gene_sets][:, :, None]
    )
    expected = gene_sets[(weights[:, :, 0] * differences[gene_sets]).sum(axis=1).argmax()]
    np.testing.assert_array_equal(
        search_gene_set(Separation(differences[None], correlations), 5, rng), expected
    )
