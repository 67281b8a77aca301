"""The operator table says what the rules do."""

from pathlib import Path

from support.command import pnnx

PAGE = Path(__file__).parents[2] / "docs" / "operators.md"


def from_rules(page):
    """The other rows depend only on which release of onnx is installed."""
    return [row for row in page.splitlines() if not row.endswith(("| function body |  |", "| no rule |  |"))]


def test_page_is_up_to_date():
    table = pnnx("patterns", "table", encoding="utf-8").stdout
    assert from_rules(PAGE.read_text("utf-8")) == from_rules(table), "run: pnnx-py patterns table > docs/operators.md"


def test_table_reads_matches_guards_and_definitions(tmp_path):
    (rules := tmp_path / "own.pnnxir").write_text(
        """stage raise

define scaled(x, c)
  when numel(c) == 1 else f"it has {numel(c)} factors | not one"
  return x*c

rule raise_gain
  match y = com.example.Gain(x, @factor)
  when is_float(x) else "it takes floats"
  replace y = scaled(x, factor)
"""
    )
    rows = pnnx("patterns", "table", rules, encoding="utf-8").stdout.splitlines()
    limits = "`factor` is known only at run time<br>it takes floats<br>it has … factors \\| not one"
    assert f"| com.example.Gain | rule | {limits} |" in rows
    assert {"| Relu | rule |  |", "| HannWindow | function body |  |", "| Upsample | as Resize |  |"} <= set(rows)
    assert any(row.startswith("| StringSplit | refused | ncnn has no strings") for row in rows)
