"""The Arrow parser agrees with Python's parsers."""

import io

import numpy as np
import pandas as pd
import pyarrow as pa
from hypothesis import example, given, settings
from hypothesis import strategies as st

import annimpute as ai
from annimpute.io._tables import grid
from annimpute.io._tables.numbers import Notation


def read_with_arrow(text, width, numeric):
    source = grid.DelimitedText(lambda: io.TextIOWrapper(io.BytesIO(text.encode()), "utf-8"), ",")
    columns = source.read_columns_arrow(0, width, list(range(width)), numeric, Notation())
    return source, columns and pa.table(columns, list(map(str, range(width))))


def test_large_table_reads_exactly(tmp_path):
    frame = (
        pd.DataFrame(np.random.default_rng(0).normal(size=(12_000, 20))).add_prefix("s").rename("g{}".format)
    )
    frame.mask(frame > 2).to_csv(path := tmp_path / "large.csv")
    assert path.stat().st_size > 4 << 20
    np.testing.assert_array_equal(ai.read(path).X, frame.mask(frame > 2).T)


def test_arrow_rounding_matches_python():
    rng = np.random.default_rng(0)
    numbers = rng.normal(size=3000) * 10.0 ** rng.integers(-30, 30, 3000)
    cells = [
        f"{number:.{digits}{style}}" for number in numbers for digits in (1, 6, 15, 17) for style in "feG"
    ]
    cells += ["9007199254740993", "1e22", "1e23", "4.9e-324", "1e999", "-0", ".5", "5.", "+1", "0" * 30 + "1"]
    assert read_with_arrow("\n".join(cells), 1, {0})[1][0].to_pylist() == list(map(float, cells))


@settings(max_examples=300)
@given(st.lists(st.lists(st.text('1.-e" ,x\r', max_size=4), min_size=2, max_size=2), max_size=3))
@example(rows=[['"', ""], ['"', ""]])
def test_arrow_agrees_with_the_csv_module_or_declines(rows):
    text = "g,1\n" + "\n".join(map(",".join, rows))
    source, actual = read_with_arrow(text, 2, {1})
    if actual is not None:
        expected = [row.cells for row in source.iter_rows()]
        assert actual[0].to_pylist() == [name for name, _ in expected]
        numbers = [np.nan if cell in ("", "-", ".") else float(cell) for _, cell in expected]
        np.testing.assert_array_equal(actual[1].to_numpy(), numbers)
