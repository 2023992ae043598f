"""annimpute evaluate INPUT --methods auto knn knn:k=3"""

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import annimpute as ai
from annimpute._core.messages import format_count
from annimpute.cli import CommandResult, _input, _output
from annimpute.cli._flags import add_flags, get_flag_values
from annimpute.io._write import get_results_format, write_results
from annimpute.tl._evaluation.evaluate import DEFAULT_METHODS, summarize_runs


def add_arguments(parser: argparse.ArgumentParser, argv: Sequence[str]) -> None:
    _input.add_input_flags(parser)
    parser.add_argument(
        "-o", "--output", type=Path, help="also write every run to this .csv, .tsv or .xlsx file"
    )
    parser.add_argument(
        "-m",
        "--methods",
        nargs="+",
        type=_parse_method,
        default=DEFAULT_METHODS,
        metavar="NAME",
        help=f"from {', '.join(sorted(ai.impute.METHODS))} and R's {', '.join(sorted(ai.r.METHODS))}, "
        f"with options as in knn:k=3,rng=1 (default: {' '.join(DEFAULT_METHODS)})",
    )
    add_flags(parser, ai.tl.evaluate, "hiding cells", skip=("methods",))


def _parse_method(text: str) -> tuple[str, dict[str, Any]]:
    name, _, settings = text.partition(":")
    pairs = [setting.partition("=") for setting in settings.split(",") if setting]
    if not all(option and value for option, _, value in pairs):
        raise argparse.ArgumentTypeError(f"{text!r} should look like knn or knn:k=3")
    return name, {option.replace("-", "_"): value for option, _, value in pairs}


def run_command(args: argparse.Namespace) -> CommandResult:
    if args.output:
        get_results_format(args.output)
        _output.validate_output(args, args.output)
    adata, preparation = _input.load_input(args)
    table = ai.tl.evaluate(adata, methods=args.methods, **get_flag_values(args, ai.tl.evaluate))
    summary = summarize_runs(table)
    failures = dict.fromkeys(
        f"{row.method} failed. {row.error}" for row in summary[summary["error"] != ""].itertuples()
    )
    if (table["error"] != "").all():
        raise RuntimeError(" ".join(failures))

    printed = summary[summary["error"] == ""].drop(columns="error").dropna(axis=1, how="all")
    printed = printed if table["noise"].any() else printed.drop(columns="noise", errors="ignore")
    centering_note = ", and centred the genes again" if table.attrs["centered_again"] else ""
    lines = [
        preparation,
        f"Hid cells in the pattern {table.attrs['pattern']!r}{centering_note}. "
        f"Means of {format_count(table['repeat'].max(), 'repeat')}, best first:",
        "",
        _output.format_table(printed, ".4g"),
        *failures,
    ]
    if args.output:
        write_results(table, args.output)
        lines.append(f"Wrote {args.output}.")
    fields = _output.get_common_fields(args, adata.shape)
    return CommandResult("\n".join(lines), fields | table.attrs | {"summary": summary, "runs": table})
