"""annimpute rank INPUT --groupby COLUMN -o OUTPUT"""

import argparse
from collections.abc import Sequence
from pathlib import Path

import annimpute as ai
from annimpute._core.messages import format_count
from annimpute._core.options import convert_options
from annimpute._differential.config import DEFAULT_KEY, split_test_options
from annimpute._differential.significance import count_significant
from annimpute._differential.storage import format_title
from annimpute.cli import CommandResult, _input, _output
from annimpute.cli._flags import add_flags, get_flag_values
from annimpute.io._write import LOSSLESS_SUFFIXES, get_results_format, write_results

_FDR = 0.05
_PRINTED_COLUMNS = ["rank", "gene", "symbol", "p_value", "p_adjusted", "effect", "log_fold_change"]
_PRINTED_COLUMNS += ["mean_difference", "absent_from", "imputed_group", "imputed_reference"]


def add_arguments(parser: argparse.ArgumentParser, argv: Sequence[str]) -> None:
    _input.add_input_flags(parser)
    _input.add_groupby_flag(parser, _input.FORMULA_HELP)
    description = "write the whole ranking to a .csv, .tsv or .xlsx file, or with the data to .h5ad or .zarr"
    parser.add_argument("-o", "--output", type=Path, help=description)
    description = "genes to print for each class (default: %(default)s)"
    parser.add_argument("--top", type=_parse_count, default=10, metavar="N", help=description)
    add_flags(parser, ai.tl.rank_genes, "ranking")


def _parse_count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} should be an integer of at least 1")
    return int(text)


def run_command(args: argparse.Namespace) -> CommandResult:
    writes_data = args.output and args.output.suffix.lower() in LOSSLESS_SUFFIXES
    if args.output:
        if not writes_data:
            get_results_format(args.output)
        _output.validate_output(args, args.output)
    options = convert_options(get_flag_values(args, ai.tl.rank_genes), ai.tl.rank_genes)
    design, test = split_test_options(args.groupby, **options)
    adata, preparation = _input.load_input(args, design=design, test=test)
    table, result = ai.get.ranked_genes(adata), adata.uns[DEFAULT_KEY]

    lines = [preparation, f"Tested {result['params']['comparison']}, with {result['params']['method']}."]
    comparisons = []
    for index, ((group, reference), rows) in enumerate(table.groupby(["group", "reference"], sort=False)):
        counts = count_significant(rows, _FDR)
        significant, untested = counts["higher"] + counts["lower"], len(rows) - counts["tested"]
        comparison = {"group": group, "reference": reference}
        comparison |= {"n_significant": significant, "n_untested": untested}
        gene_count = format_count(significant, "gene")
        lines += ["", f"{format_title(rows)}: {gene_count} with an adjusted p below {_FDR}."]
        if untested:
            lines.append(f"Could not test {format_count(untested, 'gene')}: constant, or too few values.")
        if "fitness" in rows and rows["fitness"].notna().any():
            comparison["agreement"] = fraction = result["agreement"]["agreement"].iloc[index]
            lines.append(f"{fraction:.0%} of the evolved genes are within 2 of their Wilcoxon rank.")
        lines.append(_output.format_table(rows.filter(_PRINTED_COLUMNS).head(args.top), ".3g"))
        comparisons.append(comparison)
    if writes_data:
        ai.write(adata, args.output)
    elif args.output:
        write_results(table, args.output)
    if args.output:
        lines.append(f"\nWrote {args.output}.")
    fields = result["params"] | {"comparisons": comparisons, "top": table[table["rank"] <= args.top]}
    return CommandResult("\n".join(lines), _output.get_common_fields(args, adata.shape) | fields)
