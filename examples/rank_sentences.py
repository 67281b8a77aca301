"""Ranks sentences by how close they are to a query, with all-MiniLM-L6-v2 converted once and run at every length.

    pip install huggingface_hub "tokenizers>=1.0" ncnn onnxruntime
    python examples/rank_sentences.py ["a query" "a sentence" "another sentence" ...]

The first run downloads 90 MB.
"""

import sys
import tempfile

import ncnn
import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

import pnnx_py

REPOSITORY = "Xenova/all-MiniLM-L6-v2"
TEXTS = [
    "How do I run a neural network on a phone?",
    "Tomatoes need sun.",
    "ncnn is an inference framework that is optimised for mobile devices.",
    "My phone fell into the lake while we were rowing back to the cabin late on Sunday afternoon.",
    "Convert the model, then load it in your Android app.",
]


def on_ncnn(net, inputs):
    extractor = net.create_extractor()
    for blob, array in inputs.items():
        extractor.input(blob, ncnn.Mat(array).clone())  # the batch axis is dropped, and integers are int32
    status, states = extractor.extract("last_hidden_state")
    if status:
        raise RuntimeError("ncnn cannot run the model")
    return np.array(states)


def on_onnxruntime(session, inputs):
    return session.run(None, {name: array[None].astype(np.int64) for name, array in inputs.items()})[0][0]


def similarities(states):
    """The cosine between the first text's mean token state and each other text's."""
    means = np.stack([tokens.mean(axis=0) for tokens in states])
    means /= np.linalg.norm(means, axis=1, keepdims=True)
    return means[1:] @ means[0]


def main(texts):
    model = hf_hub_download(REPOSITORY, "onnx/model.onnx")
    tokenizer = Tokenizer.from_file(hf_hub_download(REPOSITORY, "tokenizer.json"))
    tokenizer.padding = None
    inputs = [
        {
            "input_ids": np.array(tokens.ids, np.int32),
            "attention_mask": np.array(tokens.attention_mask, np.int32),
            "token_type_ids": np.array(tokens.type_ids, np.int32),
        }
        for tokens in map(tokenizer.compile().encode, texts)
    ]

    conversion = pnnx_py.convert(model, keep_names=True)
    print("converted once, assuming", " and ".join(conversion.manifest["assumes"]))
    net = ncnn.Net()
    net.opt.use_fp16_storage = net.opt.use_fp16_arithmetic = False  # for the same digits on ARM as on x86
    with tempfile.TemporaryDirectory() as folder:
        param, weights, *_ = conversion.save(folder)
        if net.load_param(str(param)) or net.load_model(str(weights)):
            raise RuntimeError("ncnn cannot load the model")

    session = onnxruntime.InferenceSession(model)
    scores = similarities([on_ncnn(net, sample) for sample in inputs])
    reference = similarities([on_onnxruntime(session, sample) for sample in inputs])
    print(f"{texts[0]}\n    ncnn  onnxruntime  tokens")
    for n in np.argsort(-scores):
        print(f"{scores[n]:8.4f} {reference[n]:12.4f} {len(inputs[n + 1]['input_ids']):7}  {texts[n + 1]}")


if __name__ == "__main__":
    if len(sys.argv) == 2:
        sys.exit("give a query and at least one sentence, or nothing")
    main(sys.argv[1:] or TEXTS)
