"""The table of ONNX's declarations says what onnx's registry does.

`python -m readers.test_declarations`, in `tests`, writes the table anew for the installed onnx.
"""

import json
import subprocess
import sys

import onnx
import pytest
from support.models import model_of, rand, saved

from pnnx_py._readers.onnx.declarations import TABLE, declaration_of, from_registry

OPSET = onnx.defs.onnx_opset_version()


def registered():
    schemas = [schema for schema in onnx.defs.get_all_schemas_with_history() if not schema.domain]
    return sorted(schemas, key=lambda schema: (schema.name, schema.since_version))


def test_the_table_agrees_with_the_registry():
    if json.loads(TABLE.read_bytes())["onnx"] != onnx.__version__:
        pytest.skip("the table is for another onnx, and is not used; write it anew")
    for name in {schema.name for schema in registered()}:
        for opset in range(1, OPSET + 2):
            got = declaration_of(name, opset)
            want = onnx.defs.has(name, opset) and from_registry(onnx.defs.get_schema(name, opset))
            assert repr(got and got[1:]) == repr(want[1:] if want else None), (name, opset)


def test_another_release_of_onnx_converts_alike(tmp_path):
    text = "(float[1,16,5,5] x) => (y) { c = Conv(x, w) r = LeakyRelu(c) y = Softmax(r) }"
    model = saved(model_of(text, opset=11, w=rand(16, 16, 3, 3)), tmp_path)
    for version in (onnx.__version__, "99.0"):
        code = (
            f"import onnx, pnnx_py, sys; onnx.__version__ = {version!r}; pnnx_py.convert(sys.argv[1]).save({version!r})"
        )
        subprocess.run([sys.executable, "-c", code, model], cwd=tmp_path, check=True)
    tabled, asked = ((tmp_path / version / "model.ncnn.param").read_text() for version in (onnx.__version__, "99.0"))
    assert tabled == asked and "Softmax" in asked


def table_text():
    versions = {}
    for schema in registered():
        declared, rows = from_registry(schema), versions.setdefault(schema.name, [])
        declared = declared._replace(defaults={k: v for k, v in declared.defaults.items() if v is not None})
        if not rows or rows[-1][1:] != declared[1:]:
            rows.append(declared)
    lines = [f'"{name}": [\n  ' + ",\n  ".join(map(json.dumps, rows)) + "]" for name, rows in versions.items()]
    return f'{{"onnx": "{onnx.__version__}", "operators": {{\n' + ",\n".join(lines) + "\n}}\n"


if __name__ == "__main__":
    TABLE.write_text(table_text())
