"""Converting the state of a pickled estimator or model to format 3. Formats 1 and 2 have no key "format"."""

from typing import Any

import numpy as np
import pandas as pd

type State = dict[str, Any]


class LegacyObject:
    """Replaces a private class of format 1 or 2. A NamedTuple becomes a list, and any other keeps its attributes."""

    def __new__(cls, *items: Any) -> Any:
        return list(items) if items else super().__new__(cls)


def migrate_model_state(state: State) -> State:
    """In format 2, the attributes of a `Model` or a `PanelModel` have the names that are now its stored keys."""
    return state if "format" in state else {"format": 3, "fields": _convert_to_dicts(state)}


def migrate_estimator_state(state: State) -> State:
    """Convert the state of an `Imputer` or a `GeneSelector`, fitted or not."""
    if "format" in state:
        return state
    attributes = dict(state)
    migrated = {"format": 3, "attributes": attributes, "options": attributes.pop("_options")}
    if "_n_kept" in attributes:
        migrated["n_selected"] = attributes.pop("_n_kept")
    if "trained_" in attributes:
        trained = _convert_to_dicts(attributes.pop("trained_"))
        if "_training" in trained:
            migrated["refit_arguments"] = _build_refit_arguments(trained, attributes.get("feature_names_in_"))
        else:
            migrated["trained"] = _convert_trained_imputer(trained)
    return migrated


def _convert_to_dicts(value: Any) -> Any:
    value = vars(value) if isinstance(value, LegacyObject) else value
    if isinstance(value, list):
        return [_convert_to_dicts(item) for item in value]
    return {key: _convert_to_dicts(item) for key, item in value.items()} if isinstance(value, dict) else value


def _build_refit_arguments(trained: State, feature_names: Any) -> State:
    """Format 1 stored the training matrix without its empty columns, and the seed among the options."""
    stored, options = trained["_training"], trained["_options"]
    values = np.full((len(stored), len(trained["_known"])), np.nan, stored.dtype)
    values[:, trained["_known"]] = stored
    training = values if feature_names is None else pd.DataFrame(values, columns=feature_names)
    seed, n_jobs = options.pop("rng"), options.pop("n_jobs")
    return {
        "training": training,
        "method": trained["_method"],
        "options": options,
        "seed": seed,
        "n_jobs": n_jobs,
    }


def _convert_trained_imputer(trained: State) -> State:
    return {
        "n_jobs": trained["_n_jobs"],
        "nonempty_features": trained["_known"],
        "target_features": trained["_wanted"],
        "reference_range": trained["_range"],
        "feature_means": trained["_typical"],
        "training_imputations": {digest.hex(): imputed for digest, imputed in trained["_fills"].items()},
        "model": trained["model"],  # The class is public, so it has already converted its own state.
        "instance_imputer": _convert_instance_imputer(trained["_rows"]) if "_rows" in trained else None,
    }


def _convert_instance_imputer(rows: State) -> State:
    method, options, seed = rows["_settings"]
    matrix, extension = rows["_training"], rows["_extend"]
    if method == "knn":
        masks = {"imputable_mask": extension.pop("served"), "donor_mask": extension.pop("eligible")}
        extension |= masks
    elif method == "svr":
        coding, training_genes, parameters, *_ = extension
        extension = {
            "features": coding["features"],
            "origin": coding["origin"].mean(axis=1, keepdims=True),
            "unit": float(np.median(coding["unit"])),
            "training_genes": training_genes,
            "parameters": parameters,
        }
    return {
        "method": method,
        "options": options,
        "seed": seed,
        "training_values": matrix["values"],
        "scale": matrix["scale"],
        "cell_range": matrix["bounds"]["for_cells"],
        "inlier_features": rows["_ordinary"],
        "extension": extension,
    }
