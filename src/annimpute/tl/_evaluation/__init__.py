"""Comparing imputers."""
