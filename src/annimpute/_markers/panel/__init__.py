"""Marker panels: small sets of genes that jointly separate the classes."""
