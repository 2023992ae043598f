"""A panel's classifier. It shares its file format and its checks of new samples with the fitted imputer."""

import math
from dataclasses import dataclass
from os import PathLike
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from annimpute import __version__
from annimpute._core import slots
from annimpute._core.arrays import Floats, Indices, require_shapes
from annimpute._core.matrix import Matrix
from annimpute._core.messages import format_names
from annimpute._core.new_samples import (
    ModelFeatures,
    ReferenceRange,
    ensure_sample_axis,
    warn_of_distant_samples,
)
from annimpute._core.options import validate_options
from annimpute._core.warnings import ReferenceMismatchWarning, warn
from annimpute._markers.panel.discriminant import Discriminant
from annimpute._markers.panel.fitting import CENSORED_VALUE, PanelFit
from annimpute._markers.panel.landmarks import Landmarks, append_landmarks
from annimpute.io import _archive


@dataclass(frozen=True, repr=False)
class PanelModel(_archive.StoredModel):
    """Predicts the class of new samples from a panel's genes."""

    KIND: ClassVar = "marker panel"

    classes: list[Any]
    features: ModelFeatures
    """The panel's genes, followed by the landmarks."""
    landmarks: Landmarks
    discriminant: Discriminant
    censored: bool
    version: str = __version__

    def __post_init__(self) -> None:
        require_shapes(self.landmarks, medians=(len(self.features.names),))
        require_shapes(self.discriminant, differences=(math.comb(len(self.classes), 2), len(self.genes)))

    def __repr__(self) -> str:
        return f"<panel of {format_names(self.genes, 10)}, for {format_names(self.classes, 10)}>"

    @property
    def genes(self) -> list[str]:
        return self.features.names[: len(self.discriminant.knots)]

    @validate_options
    def predict(self, data: Any, *, normalize: bool = False, layer: str | None = None) -> pd.DataFrame:
        """Predict each sample's class from the panel's genes that are measured in it.

        A sample on another scale is rejected, and one far from the reference is named in a warning. The panel's
        genes alone rarely show either, so pass whole profiles if you have them.

        Parameters
        ----------
        data
            Samples × genes, or a Series for one sample. Genes are matched by name.
        normalize
            First shift each sample's logs, or scale its intensities, to the reference's level.
        layer
            Read this layer instead of `X`.

        Returns
        -------
        table
            For each sample, the `predicted` class; each class's probability `p_CLASS`, under equal priors;
            `n_measured`, the number of measured panel genes (with none it has no class); and `far_from_reference`.
        """
        data = ensure_sample_axis(data)
        values, columns = self.features.read_values(data, layer)
        samples = slots.get_axis_names(data)[0]
        reference_range, medians = self.landmarks.reference_range, self.landmarks.medians
        profiles = pd.DataFrame(values, samples, self.features.names)
        profiles = reference_range.validate_and_normalize(profiles, medians, normalize)
        is_distant = self.landmarks.find_distant_samples(profiles.to_numpy())
        warn_of_distant_samples(samples[is_distant], "classes")
        panel = slice(len(self.genes))
        if (is_absent := columns[panel] < 0).any():
            names = format_names(np.array(self.genes)[is_absent])
            warn(ReferenceMismatchWarning, f"Predicted without {names}, which the data lacks.")
        values = reference_range.mask_outliers(profiles.iloc[:, panel], medians[panel], "the prediction")
        n_measured = np.count_nonzero(~np.isnan(values), axis=1)
        values = np.where(np.isnan(values) & ~is_absent & self.censored, CENSORED_VALUE, values)
        table = build_prediction_table(self.discriminant.predict_probabilities(values), self.classes, samples)
        table[np.isnan(values).all(axis=1)] = np.nan
        return table.assign(n_measured=n_measured, far_from_reference=is_distant)


PanelModel.__module__ = "annimpute.tl"  # A pickle stores this path, so it must be the public one.


def build_panel_model(fit: PanelFit, data: Any, matrix: Matrix, rows: Indices, classes: list) -> PanelModel:
    """Add the landmarks to a panel that was fitted on `rows` of `matrix`, the matrix of `data`."""
    values = matrix.values[rows]
    genes = append_landmarks(fit.genes, values, matrix.var.index)
    landmarks = Landmarks.fit(values[:, genes], ReferenceRange.fit(matrix))
    features = ModelFeatures.from_reference(data, genes)
    return PanelModel(classes, features, landmarks, fit.discriminant, fit.censored)


def build_prediction_table(probabilities: Floats, classes: list[Any], samples: Any = None) -> pd.DataFrame:
    table = pd.DataFrame(probabilities, samples, [f"p_{name}" for name in classes])
    table.insert(0, "predicted", pd.Categorical.from_codes(probabilities.argmax(axis=1), classes))
    return table


def load_panel(path: str | PathLike[str]) -> PanelModel:
    """Read a panel's model that `save` wrote. The file cannot run code, and a corrupt one is rejected.

    Parameters
    ----------
    path
        The file.
    """
    return _archive.load_model(PanelModel, path)
