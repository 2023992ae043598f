"""Rendering the sections and their plots as one self-contained page."""

import base64
import hashlib
import io
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jinja2
import matplotlib
import pandas as pd
from matplotlib.figure import Figure

from annimpute import __version__
from annimpute._core.messages import format_count
from annimpute._core.warnings import ignore_warnings
from annimpute._report.context import ReportContext
from annimpute._report.sections import SECTIONS
from annimpute._report.steps import format_number, format_percent, format_settings

_TEMPLATE_DIRECTORY = Path(__file__).with_name("templates")
_SCRIPT = (_TEMPLATE_DIRECTORY / "search.js").read_text(encoding="utf-8")
_SCRIPT_DIGEST = base64.b64encode(hashlib.sha256(_SCRIPT.encode()).digest()).decode()
_MAX_TABLE_ROWS = 200
# Text is not converted to paths, so that the browser's fonts can show names in any script.
_SVG_SETTINGS: Any = {"svg.fonttype": "none", "svg.hashsalt": "annimpute", "svg.image_inline": True}
_SVG_METADATA = dict.fromkeys(["Creator", "Date", "Format", "Type"])


def render_page(context: ReportContext, title: str | None) -> str:
    """A section's template gets the fields of `context`, and the variables from its builder."""
    loader = jinja2.FileSystemLoader(_TEMPLATE_DIRECTORY)
    environment = jinja2.Environment(
        loader=loader, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {"quantity": format_count, "integer": "{:,}".format, "number": format_number}
    environment.filters |= {
        "percent": format_percent,
        "settings": format_settings,
        "svg_url": _render_svg_url,
    }
    environment.tests["known"] = pd.notna
    environment.globals |= vars(context) | {"script": _SCRIPT, "max_rows": _MAX_TABLE_ROWS}
    sections = [
        environment.get_template(template_name).render(variables)
        for build_section, template_name in SECTIONS
        if (variables := build_section(context)) is not None
    ]
    title = title or ("Analysis" if context.findings else "Imputation report")
    page = environment.get_template("page.html")
    return page.render(title=title, sections=sections, version=__version__, script_digest=_SCRIPT_DIGEST)


def _render_svg_url(draw_plot: Callable[..., Any]) -> str:
    svg, missing_glyphs = io.BytesIO(), "Glyph .* missing from font|Matplotlib currently does not"
    with matplotlib.rc_context(_SVG_SETTINGS), ignore_warnings(library_message=missing_glyphs):
        figure = Figure(figsize=(5.6, 4.2), layout="constrained")
        draw_plot(ax=figure.add_subplot())
        figure.savefig(svg, format="svg", dpi=150, metadata=_SVG_METADATA)
    return f"data:image/svg+xml;base64,{base64.b64encode(svg.getvalue()).decode()}"
