"""annimpute analyze INPUT --sample-sheet SHEET --groupby COLUMN -o DIRECTORY"""

import argparse
from collections.abc import Sequence
from pathlib import Path

import annimpute as ai
from annimpute._core.messages import format_count
from annimpute.cli import CommandResult, _input, _output
from annimpute.cli._flags import add_flags, get_flag_values


def add_arguments(parser: argparse.ArgumentParser, argv: Sequence[str]) -> None:
    _input.add_source_flags(parser)
    parser.add_argument(
        "-o", "--output", type=Path, required=True, metavar="DIRECTORY", help="the output directory"
    )
    _input.add_groupby_flag(parser, _input.FORMULA_HELP)
    add_flags(parser, ai.analyze, "the steps", skip=("groupby", "sample_sheet"))


def run_command(args: argparse.Namespace) -> CommandResult:
    from annimpute._analysis.output import OUTPUT_NAMES
    from annimpute._differential.significance import count_significant
    from annimpute._differential.storage import format_title
    from annimpute._inference.features import infer_feature_kind

    options = get_flag_values(args, ai.read) | get_flag_values(args, ai.analyze)
    adata = ai.analyze(args.input, args.output, groupby=args.groupby, **options)
    decisions, fdr = list(adata.uns["analysis"]["decisions"]), adata.uns["analysis"]["fdr"]
    tables = ai.get.ranked_genes(adata).groupby("group", sort=False)
    comparisons = {format_title(table): count_significant(table, fdr) for _, table in tables}
    lines = [
        f"{title}: {format_count(counts['higher'], infer_feature_kind(adata))} higher and {counts['lower']:,} "
        f"lower, at a false discovery rate of {fdr * 100:g}%."
        for title, counts in comparisons.items()
    ]
    text = "\n".join([*decisions, "", *lines, f"Wrote {', '.join(OUTPUT_NAMES)} in {args.output}."])
    fields = {"decisions": decisions, "comparisons": comparisons}
    return CommandResult(text, _output.get_common_fields(args, adata.shape) | fields)
