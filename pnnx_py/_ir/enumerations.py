"""The enumerations whose members rules can name, as in `Unary.ROUND`."""

from enum import Enum
from typing import TypeVar

Named = TypeVar("Named", bound=type[Enum])
ENUMERATIONS: dict[str, type[Enum]] = {}


def named_in_rules(enumeration: Named) -> Named:
    ENUMERATIONS[enumeration.__name__] = enumeration
    return enumeration
