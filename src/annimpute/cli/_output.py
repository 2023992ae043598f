"""The output that the commands share."""

import argparse
from pathlib import Path
from typing import Any

import annimpute as ai
from annimpute.cli._flags import get_flag_values
from annimpute.io._atomic import reject_input_path, validate_destination

MATRIX_HELP = "the file to write; its suffix sets the format"


def validate_output(args: argparse.Namespace, path: Path) -> None:
    """Reject, before any work, a path that cannot be written or that would replace an input."""
    validate_destination(path)
    reader_files = map(get_flag_values(args, ai.read).get, ("sample_sheet", "platform_file"))
    reject_input_path(path, filter(None, (args.input, getattr(args, "model", None), *reader_files)))


def get_common_fields(args: argparse.Namespace, shape: tuple[int, int]) -> dict[str, Any]:
    """Return the JSON fields that the commands share."""
    return {"input": args.input, "output": args.output, "genes": shape[1], "samples": shape[0]}


def format_table(table: Any, number_format: str) -> str:
    return str(table.to_string(index=False, float_format=f"{{:{number_format}}}".format, na_rep="-"))
