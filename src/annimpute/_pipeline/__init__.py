"""The one sequence of steps behind `analyze`, the commands' preparation flags, `geo(prepared=True)` and R.

A front end describes what it needs in an `AnalysisConfig`. `resolve_plan` makes the inferences, rejects invalid
input, and lists the `steps`, without changing the data. `run_plan` runs them, and returns a record of each.
"""
