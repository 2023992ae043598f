"""Imputers that do not use other genes' profiles."""
