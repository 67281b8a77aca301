"""Exports the torchvision models of the published comparison. Weights are random, so nothing is downloaded.

python benchmarks/export_models.py FOLDER [NAME...]
"""

import sys
from pathlib import Path

import torch
import torchvision

IMAGE, CLIP = (1, 3, 224, 224), (1, 3, 8, 64, 64)
MODELS = {
    **dict.fromkeys(["resnet18", "resnet50", "densenet121", "googlenet", "squeezenet1_1", "regnet_y_400mf"], IMAGE),
    **dict.fromkeys(["mobilenet_v2", "mobilenet_v3_small", "efficientnet_b0", "shufflenet_v2_x1_0"], IMAGE),
    **dict.fromkeys(["convnext_tiny", "vit_b_32", "swin_t", "deeplabv3_mobilenet_v3_large"], IMAGE),
    "mc3_18": CLIP,
}


def export(name: str, path: Path) -> None:
    torch.manual_seed(0)
    options = {"weights_backbone": None} if name.startswith("deeplab") else {}
    model, sample = torchvision.models.get_model(name, **options), torch.randn(MODELS.get(name, IMAGE))
    for module in model.modules():
        if isinstance(module, torch.nn.Linear):
            module.reset_parameters()  # some heads start at zero, which would hide every error
        if isinstance(module, torch.nn.modules.batchnorm._BatchNorm):
            module.momentum = 1.0
    model(torch.randn(4, *sample.shape[1:]))  # fits the batch norms, so that activations stay near 1
    torch.onnx.export(model.eval(), sample, path, dynamo=False, opset_version=17)


if __name__ == "__main__":
    (folder := Path(sys.argv[1])).mkdir(parents=True, exist_ok=True)
    for name in sys.argv[2:] or MODELS:
        export(name, folder / f"{name}.onnx")
