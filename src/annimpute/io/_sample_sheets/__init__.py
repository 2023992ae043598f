"""Sample sheets, and their matching to a matrix's samples."""
