"""Differential testing: the design, the registry of test methods, their runner, and the stored result."""
