"""The stored form of a fitted model: plain state, which a pickle or an .npz file with a JSON header holds.

A model is a dataclass of arrays, builtins and other such dataclasses. A field is stored under its name, and stored keys
must not change. To rename a field, declare its key as an alias, which pydantic reads too:

    sds: Floats = field(metadata={"alias": "spreads"})

A NamedTuple is stored by position, so only the order of its fields is fixed. The .npz file contains no pickle.
"""

import dataclasses
import json
import zipfile
from os import PathLike
from pathlib import Path
from types import GenericAlias
from typing import Any, ClassVar

import numpy as np

from annimpute._core.limits import require_memory
from annimpute._migrations.pickles import migrate_model_state
from annimpute.io._atomic import write_atomically

NPZ_FORMAT = 1
PICKLE_FORMAT = 3
"""The format of the state in a pickle. `_migrations.pickles` converts formats 1 and 2."""


def require_known_format(source: object, version: int, latest_version: int) -> None:
    if version > latest_version:
        raise ValueError(
            f"{source} has format {version}, and this release reads up to {latest_version}. Upgrade annimpute."
        )


def encode_state(value: Any) -> Any:
    """Convert `value` to builtins and arrays. A dataclass becomes a dict under its stored keys."""
    if dataclasses.is_dataclass(value):
        keys = {field.name: field.metadata.get("alias", field.name) for field in dataclasses.fields(value)}
        return {key: encode_state(getattr(value, name)) for name, key in keys.items()}
    if isinstance(value, list | tuple):
        return [encode_state(item) for item in value]
    return value.item() if isinstance(value, np.generic) else value


def decode_state[T](model_class: type[T], state: Any) -> T:
    """Validate and invert `encode_state`. A ValueError names the first invalid field."""
    from pydantic import TypeAdapter, ValidationError

    # pydantic accepts no config for a bare dataclass, so it is wrapped in a tuple.
    tuple_type: Any = GenericAlias(tuple, model_class)
    try:
        return TypeAdapter(tuple_type, config={"arbitrary_types_allowed": True}).validate_python([state])[0]
    except ValidationError as error:
        detail = error.errors()[0]
        key = ".".join(map(str, detail["loc"][1:]))
        raise ValueError(detail.get("ctx", {}).get("error", f"{key!r}: {detail['msg']}.")) from error


class StoredModel:
    """The base of a public model's dataclass."""

    KIND: ClassVar[str]

    def __getstate__(self) -> dict[str, Any]:
        return {"format": PICKLE_FORMAT, "fields": encode_state(self)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = migrate_model_state(state)
        require_known_format(f"The pickled {type(self).__name__}", state["format"], PICKLE_FORMAT)
        vars(self).update(vars(decode_state(type(self), state["fields"])))

    def save(self, path: str | PathLike[str]) -> None:
        """Write the model to an .npz file, for `ai.impute.load` or `ai.tl.load_panel`."""
        arrays: dict[str, Any] = {}

        def store_array(array: np.ndarray) -> dict[str, str]:
            key = f"array_{len(arrays)}"
            arrays[key] = array
            return {"array": key}

        header = {"format": NPZ_FORMAT, "kind": self.KIND, "fields": encode_state(self)}
        arrays["header"] = np.frombuffer(json.dumps(header, default=store_array).encode(), np.uint8)
        with write_atomically(Path(path).expanduser()) as temporary_path, temporary_path.open("wb") as file:
            np.savez_compressed(file, **arrays)


def load_model[T: StoredModel](model_class: type[T], path: str | PathLike[str]) -> T:
    """Read a model. The zip's checksums detect corruption, and the dataclasses validate their shapes."""
    path = Path(path).expanduser()
    expected_kind = model_class.KIND
    if not path.is_file():
        raise FileNotFoundError(f"There is no file {path}.")
    hint = f"Copy {path} again, or refit the model."
    try:
        with zipfile.ZipFile(path) as archive:
            n_bytes = sum(entry.file_size for entry in archive.infolist())
        require_memory(n_bytes, str(path), "Free some memory.")
        with np.load(path, allow_pickle=False) as npz:
            text = npz["header"].tobytes()
            header = json.loads(text, object_hook=lambda obj: npz[obj["array"]] if "array" in obj else obj)
        version, kind, state = int(header["format"]), header["kind"], header.get("fields")
    except MemoryError, PermissionError:
        raise
    except Exception as error:  # zipfile, zlib, NumPy and json each raise their own exception types.
        raise ValueError(f"Invalid model file: it is corrupt, or no saved {expected_kind}. {hint}") from error
    require_known_format(path, version, NPZ_FORMAT)
    if kind != expected_kind:
        raise ValueError(f"{path} holds a saved {kind}, expected a saved {expected_kind}.")
    try:
        return decode_state(model_class, state)
    except (ValueError, LookupError, TypeError) as error:
        raise ValueError(f"Invalid model file: {error} {hint}") from error
