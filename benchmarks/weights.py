"""limma's false positive rate on an EList that the R package imputed, with and without its weights.

    python benchmarks/weights.py PANEL

Twelve replicates of `changes/ovary_null.npz` are assigned to two groups and three plexes, ten times, and a third of
the complete proteins are masked in two plexes. Either nothing differs, or half of the other proteins do.
The R package must be installed.
"""

import sys
from pathlib import Path

import numpy as np
from timing import run_in_r

FALSE_POSITIVE_CODE = """library(limma); set.seed(1); population <- x; groups <- rep(1:2, 6)
x <- replicate(10, {
    y <- population[, sample(ncol(population), 12)]
    y <- y[!rowSums(is.na(y)), ]
    masked <- runif(nrow(y)) < 1 / 3
    y <- y + outer(rnorm(nrow(y)) * (!masked & runif(nrow(y)) < changed), groups)
    for (gene in which(masked)) y[gene, (0:11) %/% 4 != sample(0:2, 1)] <- NA
    imputed <- annimpute::imputeValues(new("EList", list(E = y)))
    sapply(list(imputed, imputed$E), function(z) mean(eBayes(lmFit(z, cbind(1, groups)))$p.value[masked, 2] < 0.05))
})"""

if __name__ == "__main__":
    observed = np.load(Path(sys.argv[1], "changes/ovary_null.npz"))["given"]
    for changed_fraction in (0, 0.5):
        weighted_rate, unweighted_rate = run_in_r(
            f"changed <- {changed_fraction}; {FALSE_POSITIVE_CODE}", observed
        )[1].mean(axis=0)
        rates = f"{weighted_rate:.3f} with weights, {unweighted_rate:.3f} without"
        print(f"{changed_fraction:.0%} of the others differ: p < 0.05 for {rates}")
