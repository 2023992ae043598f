"""Wilcoxon's tests, and the genetic algorithm that reorders their result."""
