"""Reading ONNX models. Importing this package does not import onnx, which is most of the start-up time."""
