from ._evaluation.cluster_quality import cluster_quality as cluster_quality
from ._evaluation.evaluate import evaluate as evaluate
from ._missingness import missingness as missingness
from ._pairwise.pairwise import pairwise as pairwise
from ._ranking.classify import classify as classify
from ._ranking.rank_genes import rank_genes as rank_genes
from ._ranking.rank_stability import rank_stability as rank_stability
