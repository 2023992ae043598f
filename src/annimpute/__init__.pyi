from . import datasets as datasets
from . import get as get
from . import impute as impute
from . import pl as pl
from . import pp as pp
from . import r as r
from . import sklearn as sklearn
from . import tl as tl
from ._analysis.analyze import analyze as analyze
from ._core.warnings import AnnimputeWarning as AnnimputeWarning
from ._core.warnings import DesignWarning as DesignWarning
from ._core.warnings import ExclusionWarning as ExclusionWarning
from ._core.warnings import FallbackWarning as FallbackWarning
from ._core.warnings import FormatWarning as FormatWarning
from ._core.warnings import InstallationWarning as InstallationWarning
from ._core.warnings import OutlierWarning as OutlierWarning
from ._core.warnings import ReferenceMismatchWarning as ReferenceMismatchWarning
from ._core.warnings import RWarning as RWarning
from ._core.warnings import UnlistedSampleWarning as UnlistedSampleWarning
from ._report import report as report
from .io import read as read
from .io import write as write

__version__: str
