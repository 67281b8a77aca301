"""Names for open sizes that Python can evaluate in a manifest's expressions, whatever the model calls them."""

import keyword
import re
import unicodedata
from collections.abc import Container

from .reals import FUNCTIONS

_RESERVED = {*keyword.kwlist, *FUNCTIONS, "min", "max", "__debug__", "__builtins__"}


def identifier(name: str, taken: Container[str]) -> str:
    letters = unicodedata.normalize("NFKC", re.sub(r"\W+", "_", name))  # as Python reads an identifier
    word = "".join(letter if f"_{letter}".isidentifier() else "_" for letter in letters)
    word = word if word.isidentifier() else f"_{word}"
    while word in _RESERVED or word in taken:
        word += "_"
    return word
