"""Chats with SmolLM2-135M-Instruct on ncnn, and streams its answers.

    pip install "tokenizers>=1.0" ncnn
    optimum-cli export onnx -m HuggingFaceTB/SmolLM2-135M-Instruct --task text-generation-with-past smol
    python examples/chat.py smol [--int8]

optimum-cli comes with the package optimum-onnx, which pins its own dependencies, so give it an environment of its own.
Each line that you type is a question. The cache keeps the conversation, so no token is computed twice.
"""

import argparse
import runpy
import sys
import tempfile
from pathlib import Path

from tokenizers import Tokenizer

import pnnx_py

SYSTEM = "You are a helpful AI assistant named SmolLM, trained by Hugging Face"
START, END = "<|im_start|>", "<|im_end|>"


class Chat:
    def __init__(self, folder, int8):
        self.tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json")).compile()
        with tempfile.TemporaryDirectory() as converted:
            *_, path = pnnx_py.convert(folder / "model.onnx", kv_cache=True, int8=int8).save(converted)
            script = runpy.run_path(str(path))
            self.decoder = script["Decoder"](script["load"]())
        self.start, self.end = map(self.tokenizer.token_to_id, (START, END))
        self.unread = [self.start, *self.encoded(f"system\n{SYSTEM}")]

    def encoded(self, text):
        """A marker that the user types stays text."""
        return self.tokenizer.encode(text, encode_special_tokens=True).ids

    def turn(self, text):
        """Ends the last turn, and starts another."""
        return [self.end, *self.encoded("\n"), self.start, *self.encoded(text)]

    def answer(self, question, most_tokens):
        """Yields the answer piece by piece."""
        self.unread += self.turn(f"user\n{question}") + self.turn("assistant\n")
        stream = self.tokenizer.decode_stream()
        for _ in range(most_tokens):
            token = int(self.decoder.feed(self.unread)[-1].argmax())
            self.unread = [] if token == self.end else [token]
            if not self.unread:
                return
            yield stream.step(token) or ""  # a character may take several tokens


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path, help="holds model.onnx and tokenizer.json")
    parser.add_argument("--int8", action="store_true", help="quantise the weights")
    parser.add_argument("--most-tokens", type=int, default=256, help="where an answer is cut off")
    options = parser.parse_args()
    for name in ("model.onnx", "tokenizer.json"):
        if not (options.folder / name).is_file():
            parser.error(f"{options.folder} has no {name}; see --help for the export")
    chat = Chat(options.folder, options.int8)
    print("Ask a question. Ctrl-D ends the chat.", file=sys.stderr)
    for question in filter(None, map(str.strip, sys.stdin)):
        try:
            for piece in chat.answer(question, options.most_tokens):
                print(piece, end="", flush=True)
        except ValueError as error:  # the model's positions are used up
            sys.exit(f"\n{error}")
        print("\n", flush=True)


if __name__ == "__main__":
    main()
