"""Imputers that fit a regression to the genes most similar to each target."""
