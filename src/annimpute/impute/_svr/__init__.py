"""Imputation by support vector regression."""
