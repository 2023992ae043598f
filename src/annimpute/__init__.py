"""Impute missing values in gene-expression and other omics matrices, and rank genes."""

import lazy_loader

__version__ = "0.3.0"

# The public names are in __init__.pyi. Each loads on first use, which keeps start-up short.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
