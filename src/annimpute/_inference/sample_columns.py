"""Which columns of a table are samples, and which one names the rows, from their headings and values."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from annimpute._core.arrays import Floats, Mask, compute_median, compute_quantiles, subsample_indices

# These prefixes of a heading override the inference.
ANNOTATION_PREFIX, SAMPLE_PREFIX = "var:", "obs:"
# This also matches numbers that are not parsed, such as 12%, <0.5 and 1 234,5.
NUMBER_LIKE = "^[-+−(<>≤≥$€£ ]*[.,]?[0-9][0-9.,'\u2019 \u00a0\u202f]*([eE][-+]?[0-9]+)?[-%)€ ]*$"
DETECTION_P_HEADING = re.compile(r"(?i)detection[\W_]*p")
MAX_INSPECTED_ROWS = 2000

# The normalised headings of numeric annotation.
_ANNOTATION_HEADING = re.compile(
    r"(entrez|ncbi)(gene)?(id)?|(gene|probe|probeset|tax|taxon|hgnc|locus|transcriptcluster)id|locuslink"
    r"|(gene)?(symbol|name)s?|organism|description|chr|chrom|chromosome(name)?|strand|(gene|transcript|effective)length"
    r"|mapinfo|gweight|gorder|gc(content|percent)|molweight(kda)?|logfc|log2fc|log2foldchange|aveexpr"
    r"|basemean|[pq]val(ue)?|adjpval|padj|fdr|n(proteotypic)?sequences|proteotypic|precursorcharge"
    r"|(row|average)?mz|(row)?retentiontime|rt(min|sec)|mzmed|rtmed|mw(in)?kda|calcpi|numberof[a-z]+"
    r"|(unique|uniquerazor)?(sequence)?coverage(inpercent)?|sumpepscore|score(sequest|mascot).*|expqvalue.*"
    r"|(unique|razorunique)?peptides|(sequence|protein)length|msmscount|abundanceratio(adj)?pvalue.*"
    r"|(avg|average|mean|median)(area|intensity|abundance|expression)"
)
# These could also name a sample, so they indicate annotation only in a column of integers or text.
_AMBIGUOUS_HEADING = re.compile(
    r"id|label|class|group|length|width|pos|position|(start|end|stop)(pos|position)?"
)
_NAME_HEADING = re.compile(
    r"(?i)\D*(id\b|\bid|gene|name|probe|symbol|orf|entrez|protein|peptide|feature|accession|m.?z|mass"
    r"|sample|patient|time|index|row|spot)\D*"
)
_TECHNICAL_HEADING = re.compile(
    r"(?i)(\b|_)(charges?|score|probability|quality|significance|10lgp|mass|m/?z|rt|psms|length|hash|sites|pcgroup"
    r"|[pq][ _.-]?value|number.of|angle)(\b|_)"
)
_RUN_HEADING = re.compile(r"r?(run|sample|file|rawfile|replicate|short)(name|id)?|rlabel|msrun")
_MIN_VALUE_COUNT = 8
# The largest distance of a sample's log median from the typical one, by what else is known of the column.
_MAX_COUNT_DISTANCE, _MAX_TECHNICAL_DISTANCE, _MAX_DISTANCE = np.log([1.5, 4, 300])
_MAX_COUNT = 10_000  # Larger intensities are often printed as integers.


class Column(NamedTuple):
    heading: str
    cells: pa.ChunkedArray
    parse_numbers: Callable[[pa.ChunkedArray], tuple[Floats, Mask]]
    """Returns the values of text cells, and the mask of those that are neither a number nor missing."""

    @property
    def is_text(self) -> bool:
        return self.cells.type == pa.string()

    @property
    def has_numeric_type(self) -> bool:
        dtype = self.cells.type
        return pa.types.is_floating(dtype) or pa.types.is_integer(dtype) or pa.types.is_null(dtype)

    def coerce_numbers(self) -> tuple[Floats, Mask]:
        """Apply `parse_numbers` to cells of any type. Invalid cells become NaN."""
        if self.has_numeric_type:
            return np.asarray(self.cells.to_numpy(), float), np.zeros(len(self.cells), bool)
        return self.parse_numbers(self.cells.cast(pa.string()).fill_null(""))


def normalize_heading(heading: str) -> str:
    """Remove case and punctuation. Proteome Discoverer writes either # or "Number of"."""
    return re.sub(r"[\W_]", "", heading.lower().replace("# ", "numberof"))


def is_name_heading(heading: str) -> bool:
    return bool(_NAME_HEADING.fullmatch(heading.replace("_", " ")))


def is_annotation_heading(heading: str, values: Floats | None = None) -> bool:
    """Without `values`, an ambiguous heading counts as annotation."""
    normalized = normalize_heading(heading)
    if heading.startswith(ANNOTATION_PREFIX) or _ANNOTATION_HEADING.fullmatch(normalized):
        return True
    if not _AMBIGUOUS_HEADING.fullmatch(normalized):
        return False
    return values is None or not (values[np.isfinite(values)] % 1).any()


def is_numeric_column(column: Column) -> bool:
    """A numeric column may contain words, but no more distinct words than numbers."""
    if not column.is_text:
        return column.has_numeric_type
    values, invalid_mask = column.coerce_numbers()
    invalid = column.cells.filter(invalid_mask)
    words = invalid.filter(pc.invert(pc.match_substring_regex(invalid, NUMBER_LIKE)))
    return len(words.unique()) <= int(np.sum(~np.isnan(values))) + len(invalid) - len(words)


def is_sample_column(column: Column) -> bool:
    heading = column.heading
    if is_annotation_heading(heading) and is_annotation_heading(heading, column.coerce_numbers()[0]):
        return False
    return is_numeric_column(column)


def is_run_column(column: Column) -> bool:
    """Whether `column` repeats sample names, as in a table with a row for each measurement."""
    has_run_names = column.is_text and bool(_RUN_HEADING.fullmatch(normalize_heading(column.heading)))
    return has_run_names and 1 < len(column.cells.unique()) <= len(column.cells) / 2


def find_name_column(columns: Mapping[int, Column], *, is_first_declared: bool) -> tuple[int, list[int]]:
    """Return the index of the column of names, and those of the other columns except for row numbers."""
    first, *others = columns
    if others and _has_row_numbers(columns[first]) and _is_name_candidate(columns[others[0]]):
        return others[0], others[1:]
    if is_first_declared or not _has_measurements(columns[first]):
        return first, others
    if not (candidates := [index for index in others if _is_name_candidate(columns[index])]):
        raise ValueError(
            f"The first column, {columns[first].heading!r}, holds numbers, and no column holds names. Insert a "
            "first column of names or, if these numbers are the names, change their heading to 'id'."
        )
    name_index = max(candidates, key=lambda index: len(columns[index].cells.unique()))
    return name_index, [index for index in columns if index != name_index]


def _has_row_numbers(column: Column) -> bool:
    """pandas and R write row numbers under an empty heading for a table without row names."""
    numberings = ([str(row + start) for row in range(len(column.cells))] for start in (0, 1))
    return not column.heading and column.cells.cast(pa.string()).to_pylist() in numberings


def _has_measurements(column: Column) -> bool:
    if not column.heading or is_name_heading(column.heading) or is_annotation_heading(column.heading):
        return False
    values, invalid_mask = column.coerce_numbers()
    return bool(np.isfinite(values).sum() > 4 * invalid_mask.sum())


def _is_name_candidate(column: Column) -> bool:
    is_declared_annotation = column.heading.startswith(ANNOTATION_PREFIX)
    return column.is_text and not is_declared_annotation and not is_sample_column(column)


def find_atypical_columns(samples: Mapping[int, Column], row_count: int) -> list[int]:
    """Return the indices of the candidate `samples` that are annotation according to their values."""
    indices, rows = list(samples), subsample_indices(row_count, MAX_INSPECTED_ROWS)
    if len(indices) < 3 or row_count < _MIN_VALUE_COUNT:
        return []
    if len(indices) > 200:  # Values alone exclude only outer columns, so the middle is subsampled.
        indices = [*indices[:50], *indices[50 : -50 : len(indices) // 100], *indices[-50:]]
    columns = [samples[index]._replace(cells=samples[index].cells.take(rows)) for index in indices]
    values = np.array([column.coerce_numbers()[0] for column in columns])
    atypical = np.compress(compute_atypical_mask(values, [column.heading for column in columns]), indices)
    return [index for index in atypical if not samples[index].heading.startswith(SAMPLE_PREFIX)]


def compute_atypical_mask(values: Floats, headings: Sequence[str]) -> Mask:
    """Mark the columns (rows of `values`) that hold counts among fractional values, or differ in magnitude.

    Between samples such a column could be a blank or a failed run, so it also needs a heading such as "score".
    """
    is_technical = np.array([bool(_TECHNICAL_HEADING.search(heading)) for heading in headings])
    is_technical &= np.count_nonzero(~is_technical) > 1
    magnitudes = np.where(np.isfinite(values) & (values != 0), abs(values), np.nan)
    medians, maxima = compute_quantiles(magnitudes, [0.5, 1])
    typical_median = compute_median(medians[~is_technical])
    distances = abs(np.log(medians) - np.log(typical_median))
    is_integer = ~(np.nan_to_num(magnitudes) % 1).any(axis=1)
    is_count = is_integer & (is_integer[~is_technical].mean() < 0.5) & (medians < _MAX_COUNT)
    is_count &= distances > _MAX_COUNT_DISTANCE
    is_atypical = is_count | (distances > _MAX_DISTANCE) | ((maxima <= 1) & (typical_median > 5))
    is_atypical &= np.count_nonzero(~np.isnan(magnitudes), axis=1) >= _MIN_VALUE_COUNT
    is_technical &= ~(distances <= _MAX_TECHNICAL_DISTANCE) | is_count
    is_atypical |= is_technical
    is_outer = np.logical_and.accumulate(is_atypical) | np.logical_and.accumulate(is_atypical[::-1])[::-1]
    return is_technical | is_outer
