"""R's impute.knn and pcaMethods as imputers."""

from annimpute.impute._registry import R_FUNCTIONS, R_METHODS

METHODS = R_METHODS
impute_knn, pca_methods = R_FUNCTIONS["impute_knn"], R_FUNCTIONS["pca_methods"]
