"""Builds the two small models in this folder. Their weights are random."""

from pathlib import Path

import numpy as np
import onnx

CLASSIFIER = """
classifier (float[1,3,32,32] image) => (float[1,10] probabilities) {
    [stem] a = Conv<pads=[1,1,1,1]>(image, stem_weight)
    [norm] b = BatchNormalization(a, scale, shift, mean, variance)
    [relu] c = Relu(b)
    [pool] d = MaxPool<kernel_shape=[2,2], strides=[2,2]>(c)
    [mix] e = Conv(d, mix_weight)
    [swish] f = HardSwish(e)
    [average] g = GlobalAveragePool(f)
    [flatten] features = Flatten(g)
    [head] logits = Gemm<transB=1>(features, head_weight, head_bias)
    [softmax] probabilities = Softmax(logits)
}"""
CUSTOM_OPERATOR = """
custom_operator (float[1,3,32,32] image) => (float[1,8,30,30] features) {
    [stem] a = Conv(image, stem_weight)
    [activation] features = com.example.StarRelu<scale=0.9, bias=-0.45>(a)
}"""
SHAPES = {
    "stem_weight": (8, 3, 3, 3),
    **dict.fromkeys(["scale", "shift", "mean", "variance"], (8,)),
    "mix_weight": (16, 8, 1, 1),
    "head_weight": (10, 16),
    "head_bias": (10,),
}


def build(text: str, opsets: str) -> onnx.ModelProto:
    model = onnx.parser.parse_model(f"<ir_version: 8, opset_import: [{opsets}]> {text}")
    random = np.random.default_rng(0)
    for name in (name for node in model.graph.node for name in node.input if name in SHAPES):
        values = random.uniform(-0.5, 0.5, SHAPES[name]) + (name in ("scale", "variance"))
        model.graph.initializer.append(onnx.numpy_helper.from_array(values.astype(np.float32), name))
    return model


MODELS = [build(CLASSIFIER, '"": 17'), build(CUSTOM_OPERATOR, '"": 17, "com.example": 1')]

if __name__ == "__main__":
    for model in MODELS:
        onnx.save(model, Path(__file__).with_name(f"{model.graph.name}.onnx"))
