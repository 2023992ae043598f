"""Marker panels, classification, and their cross-validation."""
