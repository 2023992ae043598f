"""Loading a pickle or joblib file that names the private classes of format 1 or 2."""

from os import PathLike
from pathlib import Path
from typing import Any

# `joblib.load` takes no unpickler, so these two steps of it are used directly.
from joblib.numpy_pickle import NumpyUnpickler, _validate_fileobject_and_memmap

from annimpute._migrations.pickles import LegacyObject

_FORMAT_1_MODULES = ("annimpute.impute._new_samples", "annimpute.methods.")
_FORMAT_2_CLASSES = {
    "annimpute._core.centering": ["Centering"],
    "annimpute._core.new_samples": ["Features", "Range"],
    "annimpute._core.outliers": ["OutlierBounds"],
    "annimpute._core.prepare": ["Prepared"],
    "annimpute._core.scale": ["Scale"],
    "annimpute.impute._auto.transform": ["Transform"],
    "annimpute.impute._fitted.factors": ["Factors", "Residuals"],
    "annimpute.impute._fitted.filler": ["Filler"],
    "annimpute.impute._fitted.trained": ["Trained", "_Rows"],
    "annimpute.impute._neighbors.knn": ["_Extension"],
    "annimpute.impute._svr.coding": ["Coding"],
    "annimpute.impute._svr.svr": ["Parameters", "_Fit"],
    "annimpute.tl._ranking.panel.discriminant": ["Discriminant"],
    "annimpute.tl._ranking.panel.landmarks": ["Landmarks"],
}
_PUBLIC_MODULES = {
    "annimpute.impute._fitted.model": "annimpute.impute",
    "annimpute.tl._ranking.panel.model": "annimpute.tl",
    "annimpute.tl._ranking.panel.select": "annimpute.tl",
}


class _LegacyUnpickler(NumpyUnpickler):
    def find_class(self, module: str, name: str) -> Any:
        if module.startswith(_FORMAT_1_MODULES) or name in _FORMAT_2_CLASSES.get(module, ()):
            return LegacyObject
        return super().find_class(_PUBLIC_MODULES.get(module, module), name)


def load_pickle(path: str | PathLike[str]) -> Any:
    """Each private class becomes a `LegacyObject`, which the `__setstate__` of its public owner converts."""
    path = Path(path).expanduser()
    with path.open("rb") as file, _validate_fileobject_and_memmap(file, str(path)) as (decompressed, _):
        return _LegacyUnpickler(str(path), decompressed, ensure_native_byte_order=True).load()
