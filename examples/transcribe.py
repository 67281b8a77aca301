"""Transcribes a WAV file with whisper-tiny on ncnn.

    pip install ncnn huggingface_hub "tokenizers>=1.0" scipy
    espeak-ng -w hello.wav "Hello, how are you today?"
    python examples/transcribe.py hello.wav

Without --model, the first run downloads 150 MB. A recording is cut every 30 s, even within a word.
"""

import argparse
import json
import runpy
import sys
import tempfile
from pathlib import Path

import numpy as np
from scipy import signal
from scipy.io import wavfile
from tokenizers import Tokenizer

import pnnx_py

REPOSITORY = "Xenova/whisper-tiny"
FILES = ["onnx/encoder_model.onnx", "onnx/decoder_model_merged.onnx", "tokenizer.json", "generation_config.json"]
RATE, WINDOW, HOP, BANDS, FRAMES = 16_000, 400, 160, 80, 3000


def files_in(folder):
    if folder:
        return [folder / Path(name).name for name in FILES]
    from huggingface_hub import hf_hub_download

    return [Path(hf_hub_download(REPOSITORY, name)) for name in FILES]


def read_wav(path):
    """Mono samples from -1 to 1, at the model's rate."""
    rate, samples = wavfile.read(path)
    if samples.dtype.kind != "f":
        limits = np.iinfo(samples.dtype)
        samples = np.interp(samples, [limits.min, limits.max + 1], [-1, 1])
    return signal.resample_poly(samples.mean(1) if samples.ndim > 1 else samples, RATE, rate)


def mel_filters():
    """Triangles of equal area on Slaney's scale, which is linear up to 1 kHz, or 15 mel, and logarithmic above."""
    growth = np.log(6.4) / 27
    mels = np.linspace(0, 15 + np.log(RATE / 2000) / growth, BANDS + 2)
    corners = np.where(mels < 15, mels * 1000 / 15, 1000 * np.exp((mels - 15) * growth))
    frequencies = np.fft.rfftfreq(WINDOW, 1 / RATE)
    triangles = np.lib.stride_tricks.sliding_window_view(corners, 3)
    return np.array([np.interp(frequencies, at, [0, 2 / (at[2] - at[0]), 0]) for at in triangles])


def log_mel(samples):
    padded = np.pad(np.pad(samples, (0, FRAMES * HOP - len(samples))), WINDOW // 2, "reflect")
    frames = np.lib.stride_tricks.sliding_window_view(padded, WINDOW)[::HOP][:FRAMES]
    power = np.abs(np.fft.rfft(frames * signal.get_window("hann", WINDOW))) ** 2
    levels = np.log10(np.maximum(mel_filters() @ power.T, 1e-10))
    return np.maximum(levels, levels.max() - 8) / 4 + 1


def loaded(model, **options):
    """The model's usage script, and its net."""
    with tempfile.TemporaryDirectory() as folder:
        script = runpy.run_path(str(pnnx_py.convert(model, **options).save(folder)[-1]))
        return script, script["load"]()


class Whisper:
    def __init__(self, folder, language):
        encoder, decoder, tokenizer, config = files_in(folder)
        self.tokenizer = Tokenizer.from_file(str(tokenizer)).compile()
        self.config = json.loads(config.read_bytes())
        marks = ["startoftranscript", language, "transcribe", "notimestamps"]
        self.prompt = [self.tokenizer.token_to_id(f"<|{mark}|>") for mark in marks]
        if None in self.prompt:
            raise ValueError(f"the model has no language {language!r}; give a code such as en or de")
        # Some exports also give their attention maps, which would keep attention from becoming one layer.
        self.encoder = loaded(encoder, end_at="last_hidden_state", input_shapes={"input_features": [1, BANDS, FRAMES]})
        self.decoder = loaded(decoder, end_at="logits", kv_cache=True)

    def text_of(self, samples):
        script, net = self.encoder
        [heard] = script["run"](net, input_features=log_mel(samples)[None])
        return self.tokenizer.decode(list(self.tokens_for(heard)), skip_special_tokens=True).strip()

    def tokens_for(self, heard):
        """The decoder computes the keys and values of what it has heard once, at the first step."""
        script, net = self.decoder
        decoder, tokens = script["Decoder"](net, encoder_hidden_states=heard), self.prompt
        for _ in range(self.config["max_length"] - len(tokens)):
            logits = decoder.feed(tokens)[-1]
            logits[self.config["suppress_tokens"]] = -np.inf
            tokens = [int(logits.argmax())]
            if tokens[0] == self.config["eos_token_id"]:
                return
            yield tokens[0]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("wav", type=Path)
    parser.add_argument("--language", default="en", help="the code of the language that is spoken")
    parser.add_argument("--model", type=Path, help="a folder with a multilingual Whisper, as optimum exports it")
    options = parser.parse_args()
    samples, whisper = read_wav(options.wav), Whisper(options.model, options.language)
    for start in range(0, len(samples), FRAMES * HOP):
        print(whisper.text_of(samples[start : start + FRAMES * HOP]), flush=True)


if __name__ == "__main__":
    try:
        main()
    except (pnnx_py.PnnxError, OSError, ValueError) as error:
        sys.exit(str(error))
