"""The operator table says what the rules do."""

from command import pnnx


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
    assert any(row.startswith("| Bernoulli | refused | ncnn has no random numbers") for row in rows)
