"""GEO's SOFT and series matrix files."""
