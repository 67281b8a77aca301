"""The reference of built-ins is complete and current."""

import re
from pathlib import Path

from support.command import pnnx

from pnnx_py._language.builtins import FUNCTIONS

PAGE = Path(__file__).parents[2] / "docs" / "builtins.md"


def test_page_is_up_to_date():
    page = pnnx("patterns", "builtins", encoding="utf-8").stdout
    assert PAGE.read_text("utf-8") == page, "run: pnnx-py patterns builtins > docs/builtins.md"


def test_every_function_and_lasting_define_is_described():
    rows = dict(re.findall(r"^\| `(\w+)\(.*?\)` \| (.*) \|$", PAGE.read_text("utf-8"), re.MULTILINE))
    assert rows.keys() >= {*FUNCTIONS, "unsqueeze", "pick"}
    assert not [name for name, summary in rows.items() if not summary]
