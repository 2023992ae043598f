"""The recommended imputer.

`model` combines the parts, on the scale that `transform` selects. `regression` predicts each missing value under
MCAR: an `ensemble` of mixtures uses the gene's other samples, and `residuals` uses other genes, with weights from
`calibration` on held-out cells. `_core.missingness` then adjusts the predictions for censoring.
"""
