"""`ai.analyze`: its `input`, the run of the pipeline, and its `output`."""
