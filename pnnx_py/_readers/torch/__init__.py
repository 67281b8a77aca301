"""PyTorch models, by way of its own ONNX exporters. Only this package imports torch; `formats` and `export` do not."""
