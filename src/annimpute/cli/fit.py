"""annimpute fit REFERENCE -o MODEL"""

import argparse
from collections.abc import Sequence
from pathlib import Path

import annimpute as ai
from annimpute._core.messages import format_count
from annimpute._core.options import get_options
from annimpute.cli import CommandResult, _input, _output
from annimpute.cli._flags import add_flags, get_flag_values


def add_arguments(parser: argparse.ArgumentParser, argv: Sequence[str]) -> None:
    _input.add_input_flags(parser)
    parser.add_argument(
        "-o", "--output", type=Path, required=True, help="the model to write, such as imputer.npz"
    )
    add_flags(parser, ai.impute.fit, "the model")
    add_flags(parser, ai.impute.auto, "options of auto", skip=("draws", *get_options(ai.impute.fit)))


def run_command(args: argparse.Namespace) -> CommandResult:
    _output.validate_output(args, args.output)
    adata, preparation = _input.load_input(args)
    options = get_flag_values(args, ai.impute.fit) | get_flag_values(args, ai.impute.auto)
    model = ai.impute.fit(adata, **options)
    model.save(args.output)
    text = (
        f"{preparation}\nWrote a model of {format_count(len(model.genes), 'gene')} to {args.output}. Prepare new "
        f"samples in the same way, and impute them with: annimpute impute NEW --model {args.output} -o OUTPUT"
    )
    fields = _output.get_common_fields(args, (model.n_samples, len(model.genes)))
    return CommandResult(text, fields | {"method": model.method})
