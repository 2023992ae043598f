"""Links from a name in backticks, such as `ai.tl.rank_genes`, to its entry in the API reference."""

import importlib
import re

MODULE_SUFFIXES = ["", ".datasets", ".pp", ".impute", ".tl", ".get", ".pl", ".sklearn", ".r"]
PUBLIC_MEMBERS = {
    f"{module.__name__}.{name}": getattr(module, name)
    for module in (importlib.import_module(f"annimpute{suffix}") for suffix in MODULE_SUFFIXES)
    for name in module.__all__
    if callable(getattr(module, name))
}


def add_api_links(markdown):
    def format_link(match):
        return (
            f"[{match[0]}][annimpute.{match[1]}]" if f"annimpute.{match[1]}" in PUBLIC_MEMBERS else match[0]
        )

    return re.sub(r"(?s)```.*?```|(?<!\[)`ai\.([\w.]+)`", format_link, markdown)
