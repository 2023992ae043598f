"""R's .rds and .rda files, read without R."""
