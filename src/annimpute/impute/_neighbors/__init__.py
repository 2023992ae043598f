"""Imputers that average the nearest genes."""
