"""annimpute panel INPUT --groupby COLUMN -o MODEL, and annimpute panel NEW --model MODEL -o TABLE"""

import argparse
from collections.abc import Sequence
from pathlib import Path

import annimpute as ai
from annimpute.cli import CommandResult, _input, _output
from annimpute.cli._flags import add_flags, get_flag_values
from annimpute.io._write import get_results_format, write_results


def add_arguments(parser: argparse.ArgumentParser, argv: Sequence[str]) -> None:
    _input.add_input_flags(parser)
    _input.add_groupby_flag(parser)
    description = "write the panel's classifier, such as panel.npz"
    parser.add_argument("--save-model", type=Path, metavar="FILE", help=description)
    parser.add_argument(
        "--model", type=Path, metavar="FILE", help="only predict the input's classes with this"
    )
    parser.add_argument(
        "-o", "--output", type=Path, help="write the predictions to a .csv, .tsv or .xlsx file"
    )
    add_flags(parser, ai.tl.select_panel, "the search")


def run_command(args: argparse.Namespace) -> CommandResult:
    options = get_flag_values(args, ai.tl.select_panel)
    if args.model and (args.save_model or options.keys() - {"layer"}):
        raise ValueError("--model skips the search. Omit --save-model and the search options.")
    if args.output:
        get_results_format(args.output)
    output_paths = [path for path in (args.output, args.save_model) if path]
    for path in output_paths:
        _output.validate_output(args, path)
    if len({path.resolve() for path in output_paths}) < len(output_paths):
        raise ValueError("--output and --save-model name the same file. Choose two names.")
    model = args.model and ai.tl.load_panel(args.model)
    # The plan gets no design, because validation must not see values that were aligned with the labels.
    adata, preparation = _input.load_input(args)
    if model:
        table = model.predict(adata, normalize=bool(args.normalize), **options).reset_index(names="sample")
        text, fields = _output.format_table(table, ".3f"), {"predictions": table}
    else:
        panel = ai.tl.select_panel(adata, args.groupby, **options)
        table, scores = panel.predictions, panel.scores.reset_index(names="score")
        text = f"The panel, with the fraction of folds that chose each gene, and its scores in them:\n{panel}"
        fields = {"panel": panel.genes, "frequencies": panel.frequencies, "scores": scores}
        if args.save_model:
            panel.model.save(args.save_model)
    if args.output:
        write_results(table, args.output)
    lines = [preparation, text, *(f"Wrote {path}." for path in output_paths)]
    return CommandResult("\n".join(lines), {"input": args.input, "output": args.output} | fields)
