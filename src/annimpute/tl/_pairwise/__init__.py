"""Pairwise deletion: correlations and distances that need no imputation."""
