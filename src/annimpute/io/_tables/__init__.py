"""Delimited text, workbooks and Parquet tables."""
