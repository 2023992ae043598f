"""The modules of `data_recipes/`. A wheel has them in this directory; a checkout has them at its root."""

from pathlib import Path

__path__.append(str(Path(__file__).parent.joinpath("../../../../data_recipes").resolve()))
