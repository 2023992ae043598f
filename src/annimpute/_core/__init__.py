"""Shared types and utilities. Matrices are samples × genes unless a docstring says otherwise."""
