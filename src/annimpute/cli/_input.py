"""The input that the commands share: its flags, and the preparation plan that they describe."""

import argparse
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import annimpute as ai
from annimpute._pipeline.config import AnalysisConfig
from annimpute.cli._flags import add_flags, get_flag_values

if TYPE_CHECKING:
    from anndata import AnnData

FORMULA_HELP = ", or a formula such as '~ a * b'"


def add_source_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "input", help="a file, a data set such as example, or a GEO accession such as GDS4382"
    )
    add_flags(parser, ai.read, "reading the input")


def add_input_flags(parser: argparse.ArgumentParser) -> None:
    add_source_flags(parser)
    add = parser.add_argument_group("preparing the input, in this order").add_argument
    add("--select", nargs="+", metavar=("COLUMN", "VALUE"), help="keep the samples with these labels")
    add("--drop-flagged", action="store_true", help="drop decoys and contaminants")
    description = "drop genes with a higher missing fraction, and empty ones"
    add("--filter-missing", type=float, metavar="FRACTION", help=description)
    add("--filter-by", metavar="COLUMN", help="keep a gene that meets that fraction in any of these groups")
    add("--log2", action="store_true", help="take log2 of the values")
    add("--log2-if-needed", action="store_true", help="take log2, unless the values are logs or fractions")
    add("--log2-floor", type=float, metavar="VALUE", help="clip lower values to this before log2")
    add("--normalize", choices=["shared", "quantile"], help="make the samples comparable")
    add("--normalize-batch", metavar="COLUMN", help="also align the plexes that this column names")
    add("--normalize-reference", nargs="+", metavar="SAMPLE", help="the reference channels, or their column")
    add("--aggregate", metavar="COLUMN", help="aggregate peptides or probes by this, such as protein_id")
    add("--aggregate-samples", metavar="COLUMN", help="aggregate technical replicates by this column")


def add_groupby_flag(parser: argparse.ArgumentParser, alternative: str = "") -> None:
    description = (
        f"the classes: a column of the file's annotation or of --sample-sheet{alternative} (default: group)"
    )
    parser.add_argument("-g", "--groupby", default="group", metavar="COLUMN", help=description)


def load_input(args: argparse.Namespace, **fields: Any) -> tuple[AnnData, str]:
    """Return the prepared input and a description of the steps. `fields` override the `AnalysisConfig`."""
    from annimpute._analysis.input import require_annotation
    from annimpute._core.steps import read_steps
    from annimpute._pipeline.plan import resolve_plan, run_plan
    from annimpute._pipeline.sentences import make_input_records

    has_model = bool(getattr(args, "model", None))
    config = replace(_build_config(args, has_model), **fields)
    adata = ai.datasets.load(args.input, **get_flag_values(args, ai.read))
    if "groupby" in args and not has_model:
        require_annotation(adata, args.groupby)
    input_records = make_input_records(adata, args.input)
    adata, _ = run_plan(adata, resolve_plan(adata, config))
    lines = [record.sentence for record in input_records + read_steps(adata)]
    if has_model and args.normalize:
        lines.append("Samples were normalised to the model's reference.")
    return adata, "\n".join(lines)


def _build_config(args: argparse.Namespace, has_model: bool) -> AnalysisConfig:
    has_log2_flag = args.log2 or args.log2_if_needed
    for flag, value, required_flag, has_required_flag in [
        ("--filter-by", args.filter_by, "--filter-missing", args.filter_missing is not None),
        ("--log2-floor", args.log2_floor, "--log2", has_log2_flag),
        ("--normalize-batch", args.normalize_batch, "--normalize", args.normalize),
        ("--normalize-reference", args.normalize_reference, "--normalize-batch", args.normalize_batch),
    ]:
        if value and not has_required_flag:
            raise ValueError(f"{flag} has no effect without {required_flag}.")
    if has_model and args.normalize == "quantile":
        raise ValueError(
            "With --model, each sample is shifted to the reference's level. Use --normalize shared."
        )
    channels = args.normalize_reference
    return AnalysisConfig(
        select=args.select and (args.select[0], args.select[1:] or None),
        drop_flagged=args.drop_flagged,
        max_missing=args.filter_missing,
        filter_by=args.filter_by,
        log2=None if args.log2_if_needed else args.log2,
        log2_floor=args.log2_floor,
        # A model normalises each sample to its reference, but cannot align plexes.
        normalize=args.normalize if args.normalize and (args.normalize_batch or not has_model) else "none",
        batch=args.normalize_batch or "none",
        reference_channels=channels[0] if channels and len(channels) == 1 else channels,
        aggregate=args.aggregate or "none",
        aggregate_samples=args.aggregate_samples,
    )
