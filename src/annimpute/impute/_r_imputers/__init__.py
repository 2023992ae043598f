"""R's impute.knn and pcaMethods as imputers."""
