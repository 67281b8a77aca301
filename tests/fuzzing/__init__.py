"""A differential fuzzer: random ONNX graphs, on ncnn against onnxruntime. `tests/fuzz.py` runs it by hand."""
