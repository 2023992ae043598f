"""Imputers that fit one low-rank model to all genes."""
