"""annimpute impute INPUT -o OUTPUT --method NAME"""

import argparse
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import annimpute as ai
from annimpute._core.messages import format_count
from annimpute._core.options import convert_options, get_options
from annimpute.cli import CommandResult, _input, _output
from annimpute.cli._flags import add_flags, get_flag_values
from annimpute.io._write import LOSSLESS_SUFFIXES, get_output_format

DEFAULT_METHOD = "auto"


def add_arguments(parser: argparse.ArgumentParser, argv: Sequence[str]) -> None:
    _input.add_input_flags(parser)
    parser.add_argument("-o", "--output", type=Path, required=True, help=_output.MATRIX_HELP)
    imputer = parser.add_mutually_exclusive_group()
    imputer.add_argument(
        "--model", type=Path, metavar="FILE", help="impute with a model from 'annimpute fit'"
    )
    description = "one of %(choices)s (default: %(default)s); add --help to see its options"
    names = sorted(ai.impute.METHODS)
    imputer.add_argument(
        "-m", "--method", choices=names, default=DEFAULT_METHOD, metavar="NAME", help=description
    )
    description = "also write an HTML page on the missing values and the imputation's accuracy"
    parser.add_argument("--report", type=Path, metavar="FILE", help=description)
    parser.add_argument("--report-groupby", metavar="COLUMN", help="its groups of samples (default: group)")
    # The method determines which other flags exist, so it is parsed first.
    method_parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    method_parser.add_argument("-m", "--method", nargs="?", default=DEFAULT_METHOD)
    if (name := method_parser.parse_known_args(argv)[0].method) in names:
        add_flags(parser, ai.impute.METHODS[name], f"options of {name}")


def run_command(args: argparse.Namespace) -> CommandResult:
    import numpy as np

    from annimpute._core import records, slots
    from annimpute.io._companion import get_companion_path

    imputer = ai.impute.METHODS[args.method]
    options = get_flag_values(args, imputer)
    _validate_arguments(args, convert_options(options, imputer))
    model = args.model and ai.impute.load(args.model)
    adata, preparation = _input.load_input(args)
    if args.report_groupby:
        slots.get_sample_values(adata, args.report_groupby, "--report-groupby")
    layer = options.get("layer")
    missing_before = int(np.isnan(slots.read_values(adata, layer)).sum())
    start = time.perf_counter()
    if model:
        adata, layer = model.apply(adata, normalize=bool(args.normalize), **options), None
    else:
        imputer(adata, **options)
    seconds = time.perf_counter() - start
    ai.write(adata, args.output, layer=layer)
    if args.report:
        shared = {name: options[name] for name in ("layer", "rng", "n_jobs") if name in options}
        title = f"Imputation of {Path(args.input).name}"
        ai.report(adata, args.report, groupby=args.report_groupby, title=title, **shared)

    missing_after = int(np.isnan(slots.read_values(adata, layer)).sum())
    record = records.get_entry(adata, records.IMPUTE_KEY, layer) or {}
    if missing_after == missing_before and not model:  # The record may be that of an earlier imputation.
        record = {"method": args.method, "n_filled": 0, "n_fallback": 0}
    record = record | {"n_left": missing_after, "seconds": seconds}
    lines = [preparation]
    if adata.n_obs > adata.n_vars:
        lines.append("If the file has samples in its rows, add --orientation samples_in_rows.")
    lines += _describe_imputation(record, adata.n_vars)
    lines.append(f"Wrote {args.output} and {args.report}." if args.report else f"Wrote {args.output}.")
    if (companion := get_companion_path(args.output)).exists():
        lines.append(f"Keep {companion.name} in the same directory: it lists the imputed cells.")
    fields = _output.get_common_fields(args, adata.shape) | {"report": args.report}
    return CommandResult("\n".join(lines), fields | record)


def _validate_arguments(args: argparse.Namespace, options: dict[str, Any]) -> None:
    is_lossless = get_output_format(args.output) in LOSSLESS_SUFFIXES
    _output.validate_output(args, args.output)
    if args.report:
        from annimpute._report import validate_report_path

        _output.validate_output(args, args.report)
        validate_report_path(args.report)  # No matrix format ends in .html, so it cannot be the output.
    elif args.report_groupby:
        raise ValueError("--report-groupby has no effect without --report FILE.")
    if args.model and (args.report or options.keys() - get_options(ai.impute.Model.apply)):
        raise ValueError(
            "--model accepts no --report, and no imputer option except --genes, --layer and --n-jobs."
        )
    if options.get("draws") and not is_lossless:
        raise ValueError(f"{args.output} cannot hold draws. Write .h5ad or .zarr, or leave out --draws.")


def _describe_imputation(record: dict[str, Any], gene_count: int) -> list[str]:
    count = format_count(record["n_filled"], "value")
    lines = [f"Imputed {count} with {record['method']} in {record['seconds']:.1f} s."]
    if record.get("n_absent"):
        lines.append(
            f"The input lacked {record['n_absent']:,} of the model's {format_count(gene_count, 'gene')}."
        )
    if record["n_fallback"]:
        lines.append(f"Of the imputed values, {record['n_fallback']:,} fell back to a mean.")
    if "missingness" in record:
        lines.append(f"Missingness: {record['missingness']['kind']}.")
    if "expected_rmse" in record and "expected_nrmse" in record:
        lines.append("Expected error: RMSE {expected_rmse:.3g}, NRMSE {expected_nrmse:.3g}.".format(**record))
    if record["n_left"]:
        lines.append(f"Left {format_count(record['n_left'], 'cell')} empty.")
    return lines
