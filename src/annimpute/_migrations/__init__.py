"""Conversions from older stored formats to the current one, on plain data. Format 1 is release 0.1, and 2 is 0.2."""
