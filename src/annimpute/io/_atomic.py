"""Validating a destination path, and replacing it atomically."""

import shutil
import signal
import tempfile
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any


def is_zarr(path: Path) -> bool:
    return any((path / name).is_file() for name in ("zarr.json", ".zgroup"))


def validate_destination(path: Path) -> None:
    if not path.parent.is_dir():
        raise FileNotFoundError(f"There is no directory {path.parent}. Create it, or use another path.")
    if path.is_dir() and not (path.suffix.lower() == ".zarr" and is_zarr(path)):
        raise IsADirectoryError(f"{path} is a directory, and not a zarr store to replace. Use another path.")
    try:
        tempfile.TemporaryFile(dir=path.resolve().parent).close()
    except OSError as error:
        message = f"Cannot write in {path.parent} ({error.strerror}). Use another path."
        raise PermissionError(message) from None


def reject_input_path(path: Path, inputs: Iterable[str | PathLike[str]]) -> None:
    # A zarr store is a directory, so a path inside an input is rejected too.
    existing_paths = [candidate for candidate in (path, *path.resolve().parents) if candidate.exists()]
    for source in (Path(input_path).expanduser() for input_path in inputs):
        if (source.is_file() or is_zarr(source)) and any(map(source.samefile, existing_paths)):
            raise ValueError(f"{path} is an input of this command. Choose another name for the output.")


@contextmanager
def _preserve_interrupt() -> Iterator[None]:
    """Python discards a KeyboardInterrupt that occurs while h5py frees an object, so it is raised again."""
    is_main_thread = threading.current_thread() is threading.main_thread()
    if not is_main_thread or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        yield
        return
    received_signals = []

    def record_signal(number: int, frame: Any) -> None:
        received_signals.append(number)
        signal.default_int_handler(number, frame)

    signal.signal(signal.SIGINT, record_signal)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)
        if received_signals:
            raise KeyboardInterrupt from None


@contextmanager
def write_atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary path, which replaces `path` only if the block succeeds."""
    validate_destination(path)
    target = path.resolve()  # A symbolic link then points to the new content.
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".annimpute-") as directory:
        temporary, backup = Path(directory, path.name), Path(directory, f"{path.name}.old")
        with _preserve_interrupt():
            yield temporary
        if target.is_file() and temporary.is_file():
            shutil.copymode(target, temporary)
        try:
            if temporary.is_dir() and target.exists():  # No portable system call swaps two directories.
                target.rename(backup)
            temporary.replace(target)
        except BaseException:
            if backup.exists() and not target.exists():
                backup.rename(target)
            raise
