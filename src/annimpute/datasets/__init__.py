"""A simulated example, and public data sets. Each public data set has a recipe in `data_recipes/`."""

from annimpute.datasets._example import example
from annimpute.datasets._geo import geo
from annimpute.datasets._load import load
from annimpute.datasets._recipes.breast import breast
from annimpute.datasets._recipes.colorectal import colorectal
from annimpute.datasets._recipes.dlbcl import dlbcl
from annimpute.datasets._recipes.gasch import gasch
from annimpute.datasets._recipes.prostate import prostate
from annimpute.datasets._recipes.spellman import spellman
from annimpute.datasets._recipes.wang import wang
from annimpute.io._geo.geoparse import from_geoparse

__all__ = [
    "breast",
    "colorectal",
    "dlbcl",
    "example",
    "from_geoparse",
    "gasch",
    "geo",
    "load",
    "prostate",
    "spellman",
    "wang",
]
