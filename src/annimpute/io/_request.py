"""A file to read, and the options for reading it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

type Orientation = Literal["genes_in_rows", "samples_in_rows"]

MAX_GB = 4.0
TABLE_OPTIONS = ("sample_columns", "annotation_columns", "decimal", "level")
_FORMAT_OPTIONS = (*TABLE_OPTIONS, "encoding", "sheet", "platform", "r_object", "assay")


@dataclass(frozen=True)
class ReadRequest:
    path: Path
    orientation: Orientation | None = None
    sample_columns: tuple[str, ...] = ()
    annotation_columns: tuple[str, ...] = ()
    na_values: tuple[str, ...] = ()
    decimal: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    platform: str | None = None
    r_object: str | None = None
    assay: str | None = None
    level: str | None = None
    max_gb: float = MAX_GB

    def check_options(self, format_name: str, *supported: str) -> None:
        """Reject an option that this format would ignore."""
        for name in _FORMAT_OPTIONS:
            if getattr(self, name) and name not in supported:
                raise ValueError(f"{name}= does not apply to {format_name}. Omit it.")

    def check_size(self, byte_count: float) -> None:
        if byte_count > self.max_gb * 1e9:
            hint = "If you have enough memory, increase max_gb=."
            raise ValueError(f"The content is larger than the limit of {self.max_gb:g} GB. {hint}")

    @contextmanager
    def add_path_to_errors(self) -> Iterator[None]:
        if not self.path.exists():
            raise FileNotFoundError(f"There is no file {self.path}.")
        try:
            yield
        except UnicodeError as error:
            cause = f"The text is truncated or in another encoding ({error})."
            raise ValueError(f"Cannot read {self.path}. {cause} Use UTF-8, or set encoding=.") from None
        except ValueError as error:
            raise ValueError(f"Cannot read {self.path}. {error}") from error.__cause__


@contextmanager
def translate_corruption_errors(format_name: str, *errors: type[Exception]) -> Iterator[None]:
    """Convert a library's `errors` for a corrupt file to a ValueError with a remedy."""
    try:
        yield
    except PermissionError, MemoryError:
        raise
    except errors as error:
        cause = f"This {format_name} is truncated or corrupt ({error or type(error).__name__})."
        raise ValueError(f"{cause} Copy or download it again.") from error
