"""annimpute fetch NAME_OR_ACCESSION -o FILE"""

import argparse
from collections.abc import Sequence
from pathlib import Path

import annimpute as ai
from annimpute._core.messages import format_count
from annimpute.cli import CommandResult, _input, _output
from annimpute.io._write import get_output_format


def add_arguments(parser: argparse.ArgumentParser, argv: Sequence[str]) -> None:
    _input.add_input_flags(parser)
    parser.add_argument("-o", "--output", type=Path, required=True, help=_output.MATRIX_HELP)
    parser.epilog = (
        "Data sets: example, spellman, spellman-alpha, spellman-cdc15, spellman-cdc28, spellman-elu, gasch, "
        "colorectal, breast, prostate, dlbcl, wang-a, wang-e, wang-g, wang-c. A file as input is converted."
    )


def run_command(args: argparse.Namespace) -> CommandResult:
    import numpy as np

    from annimpute._core import slots

    get_output_format(args.output)
    _output.validate_output(args, args.output)
    adata, _ = _input.load_input(args)
    missing_count = int(np.isnan(slots.read_values(adata, allow_infinite=True)).sum())
    ai.write(adata, args.output)
    shape = f"{format_count(adata.n_vars, 'gene')} × {format_count(adata.n_obs, 'sample')}"
    lines = [
        f"Wrote {shape} with {format_count(missing_count, 'missing value')} from {args.input} to {args.output}."
    ]
    if citation := adata.uns.get("dataset", {}).get("citation"):
        lines.append(f"Please cite: {citation}")
    fields = _output.get_common_fields(args, adata.shape)
    return CommandResult("\n".join(lines), fields | {"n_gaps": missing_count, "citation": citation})
