"""MkDocs hooks: list the API, link names to it, and turn formulas into MathML (no script needed)."""

import html
import re

from latex2mathml.converter import convert
from links import PUBLIC_MEMBERS, add_api_links


def on_page_markdown(markdown, **_):
    """Expand `<!-- members of MODULE -->` to the module's public functions and classes."""

    def list_members(match):
        return "\n\n".join(f"::: {path}" for path in PUBLIC_MEMBERS if path.rpartition(".")[0] == match[1])

    return re.sub(r"<!-- members of ([\w.]+) -->", list_members, add_api_links(markdown))


def on_page_content(page_html, **_):
    def convert_formula(match):
        return convert(html.unescape(match[2]), display="block" if match[1] == "div" else "inline")

    return re.sub(
        r'<(span|div) class="arithmatex">\\[(\[](.*?)\\[)\]]</\1>',
        convert_formula,
        page_html,
        flags=re.DOTALL,
    )
