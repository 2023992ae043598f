"""Files to and from AnnData. Importing this is quick: each format's libraries load when it is used."""

from annimpute.io._read import read
from annimpute.io._write import write

__all__ = ["read", "write"]
