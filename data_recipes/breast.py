"""Chang's breast tumours. GDS360 holds the samples of both GSE349 and GSE350.

NCBI revises its files, so there is no checksum.
"""

import numpy as np
from anndata import AnnData

from annimpute.datasets._geo import geo
from annimpute.datasets._labels import add_labels

CITATION = (
    "Chang et al. (2003). Gene expression profiling for the prediction of therapeutic response to docetaxel "
    "in patients with breast cancer. The Lancet 362, 362-369."
)
ACCESSION = "GDS360"
LABELS = {"docetaxel sensitive tumor": "sensitive", "docetaxel resistant tumor": "resistant"}
SERIES = {"sensitive": "GSE350", "resistant": "GSE349"}
# According to a co-author, as K. Baggerly reports in github.com/kabagg/example_analysis.
CORRECTIONS = {"GSM4913": "sensitive"}


def breast() -> AnnData:
    """Intensities of 12,625 probes in 24 breast tumours before docetaxel, unlogged and complete.

    Returns
    -------
    adata
        - `obs["group"]`: sensitive (11) or resistant (13), with GSM4913 corrected to sensitive.
        - `obs["geo_group"]`: GEO's labels, which have 10 and 14.
        - `obs["series"]`: GSE349 or GSE350.
    """
    adata = geo(ACCESSION)
    geo_labels = [LABELS[state] for state in adata.obs["disease_state"]]
    adata.obs["geo_group"] = np.array(geo_labels, object)
    adata.obs["series"] = np.array([SERIES[label] for label in geo_labels], object)
    groups = map(CORRECTIONS.get, adata.obs_names, geo_labels, strict=True)
    return add_labels(adata, "breast", CITATION, groups, list(LABELS.values()))
