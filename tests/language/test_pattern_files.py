"""Pattern files read the same however they were saved, and a damaged one gets its line number."""

import random
import re
import warnings

import pytest
from support.checks import check, layers
from support.models import model_of

import pnnx_py
from pnnx_py._rewrite.library import builtin_folder

CLEAN = """stage optimize

# tanh(x) = 2 sigmoid(2x) - 1
define doubled(x)
  t = x + x
  return t

rule tanh_by_sigmoid for N in 1,2
  match
    y = torch.tanh(x)
  # a comment between clauses
  when rank(x) == N
    else "another rank"
  replace y = doubled(F.sigmoid(doubled(x))) - 1
"""
SAVED = {
    "windows": CLEAN.replace("\n", "\r\n").encode(),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "tabs": CLEAN.replace("  ", "\t").encode(),
    "tabs between words": CLEAN.replace("rule ", "rule\t").replace("when ", "when\t").encode(),
    "non-ASCII comments": CLEAN.replace("# ", "# 双曲正切 — é\u2028 ").encode(),
    "trailing blanks": CLEAN.replace("\n", "  \n").encode(),
    "no last newline": CLEAN.strip().encode(),
    "indented": re.sub("(?m)^", "    ", CLEAN).encode(),
    "comments at the margin": CLEAN.replace("  #", "#").encode(),
}


@pytest.mark.parametrize("data", SAVED.values(), ids=SAVED)
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, data):
    (tmp_path / "own.pnnxir").write_bytes(data)
    conversion = check(model_of("(float[4,16] x) => (y) { y = Tanh(x) }"), pipeline=pnnx_py.Pipeline([tmp_path]))
    assert "Sigmoid" in layers(conversion) and "TanH" not in layers(conversion)


@pytest.mark.parametrize("encoding", ["utf-16", "gbk"])
def test_another_encoding_is_named(tmp_path, encoding):
    (tmp_path / "own.pnnxir").write_bytes(CLEAN.replace("# ", "# 双曲正切 ").encode(encoding))
    with pytest.raises(pnnx_py.PatternError, match=r"own.pnnxir:\d: this is not UTF-8"):
        pnnx_py.Pipeline([tmp_path])


JUNK = [
    *"()[]{}@$%*?~|=,.:#\"'\\\n\t\0 -_",
    "**",
    "7767517",
    "9" * 5000,
    "(" * 300,
    "-" * 300,
    "1e999",
    "lambda",
    "\n  ",
]


def damaged(text, generator):
    words = re.findall(r"\w+|\s+|.", text)
    for _ in range(generator.choice([1, 1, 2, 5])):
        start = generator.randrange(len(words))
        other = generator.choice([[], [generator.choice(JUNK)], [generator.choice(words)]])
        words[start : start + generator.choice([0, 1, 1, 2, 9])] = other
    return "".join(words)


@pytest.mark.parametrize("seed", range(2))
def test_any_text_gives_rules_or_an_error_with_a_line_number(tmp_path, seed):
    texts = [path.read_text("utf-8") for path in sorted(builtin_folder().rglob("*.pnnxir"))]
    stages = [re.search(r"(?m)^stage \w+\n|\Z", text)[0] for text in texts]
    blocks = [stage + b for stage, text in zip(stages, texts) for b in re.split(r"(?m)^(?=rule |define )", text)[1:]]
    blocks += [block for block in blocks if "7767517" in block] * 40
    generator, path, errors = random.Random(seed), tmp_path / "own.pnnxir", 0
    for _ in range(1000):
        path.write_text(text := damaged(generator.choice(blocks), generator), "utf-8")
        try:
            with warnings.catch_warnings(action="ignore"):
                pnnx_py.Pipeline([path])
        except pnnx_py.PatternError as error:
            assert re.match(r".*own\.pnnxir:\d+: ", str(error)), text
            errors += 1
    assert 0 < errors < 1000
