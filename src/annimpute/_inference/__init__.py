"""Every inference about the input: its scale, outliers, zeros, feature kind, column types and reference class."""
