"""A linear model for each gene, with variances moderated across genes.

`methods` runs the steps. `regression` selects the values and builds the `model_matrix`. `fitting` estimates the
contrasts by `least_squares`, with `moderation` of the variances. `evidence` adds the likelihood of the missing values,
and `table` makes the columns.
"""
