"""The missingness model, which imputation, testing, diagnosis and the report share.

Inputs are samples × genes on an additive scale, such as logs, and never include a group label. `model` combines
`batches` (dropouts of whole batches), `detection` (missing counts), `hard_limits` and `censoring` (shifts by cause).
"""
