"""Running graphs and files on onnxruntime and ncnn, to compare the numbers. Needs the `verify` extra."""
