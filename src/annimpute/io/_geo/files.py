"""The detection of GEO's file formats."""

import re
from collections.abc import Callable

from anndata import AnnData

from annimpute.io._geo.records import Opener
from annimpute.io._geo.series_matrix import read_series_matrix
from annimpute.io._geo.soft import read_soft
from annimpute.io._request import ReadRequest


def detect_geo_reader(start: str) -> Callable[[Opener, ReadRequest], AnnData] | None:
    if re.match(r"(?i)\s*\^(database|dataset|series|platform|sample|annotation)\b", start):
        return read_soft
    return read_series_matrix if re.match(r'\s*"?!(Series_|Sample_|series_matrix)', start) else None
