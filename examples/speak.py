"""Turns phonemes into a WAV file, with an unchanged Piper voice on ncnn.

    pip install ncnn huggingface_hub
    python examples/speak.py hello.wav "həlˈəʊ wˈɜːld!"
    espeak-ng -q --ipa -v en "Hello world" | python examples/speak.py hello.wav

Without --voice, the first run downloads 63 MB.
"""

import argparse
import functools
import json
import runpy
import sys
import tempfile
import unicodedata
import wave
from pathlib import Path

import numpy as np

import pnnx_py

REPOSITORY, VOICE = "rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
START, GAP, END = "^", "_", "$"
PAUSE = 0.2  # seconds, between lines


def downloaded_voice():
    from huggingface_hub import hf_hub_download

    hf_hub_download(REPOSITORY, f"{VOICE}.json")
    return hf_hub_download(REPOSITORY, VOICE)


def ids_of(line, table):
    """Piper was trained with a gap after each phoneme."""
    phonemes = unicodedata.normalize("NFD", " ".join(line.split()))
    if unknown := sorted(set(phonemes) - table.keys()):
        sys.exit(
            f"the voice has no phoneme {', '.join(map(repr, unknown))}; give IPA, as `espeak-ng -q --ipa` prints it"
        )
    return [n for phoneme in START + phonemes for n in table[phoneme] + table[GAP]] + table[END]


def converted(voice, config, speaker, seed):
    """A function from phoneme ids to samples."""
    scales = [config["inference"][key] for key in ("noise_scale", "length_scale", "noise_w")]
    fixed = {"scales": scales} | ({"sid": speaker} if config["num_speakers"] > 1 else {})
    conversion = pnnx_py.convert(voice, input_values=fixed, seed=seed)
    with tempfile.TemporaryDirectory() as folder:
        script = runpy.run_path(str(conversion.save(folder)[-1]))  # an app would keep the files, and import it
        run = functools.partial(script["run"], script["load"]())
    return lambda ids: run(input=[ids], input_lengths=[len(ids)])[0].ravel()


def write_wav(path, samples, rate):
    with path.open("wb") as file, wave.open(file, "wb") as sound:
        sound.setnchannels(1)
        sound.setsampwidth(2)
        sound.setframerate(rate)
        sound.writeframes(np.rint(samples.clip(-1, 1) * 32767).astype(np.int16).tobytes())


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("wav", type=Path, help="the file to write")
    parser.add_argument("phonemes", nargs="?", help="IPA, a sentence on each line; by default, standard input")
    parser.add_argument("--voice", help="a Piper voice's .onnx file, with its .onnx.json beside it")
    parser.add_argument("--speaker", type=int, default=0, help="for a voice that has several")
    parser.add_argument("--seed", type=int, default=0, help="another seed gives another delivery")
    arguments = parser.parse_args()

    text = sys.stdin.buffer.read().decode("utf-8-sig") if arguments.phonemes is None else arguments.phonemes
    if not text.strip():
        parser.error("there are no phonemes")
    voice = arguments.voice or downloaded_voice()
    config = json.loads(Path(f"{voice}.json").read_bytes())
    if not 0 <= arguments.speaker < config["num_speakers"]:
        parser.error(f"the voice has the speakers 0 to {config['num_speakers'] - 1}")
    lines = [ids_of(line, config["phoneme_id_map"]) for line in text.splitlines() if line.strip()]

    speak, rate = converted(voice, config, arguments.speaker, arguments.seed), config["audio"]["sample_rate"]
    samples = np.concatenate([np.pad(speak(ids), (0, round(PAUSE * rate))) for ids in lines])
    write_wav(arguments.wav, samples, rate)
    print(f"wrote {arguments.wav} ({len(samples) / rate:.1f} s)")


if __name__ == "__main__":
    try:
        main()
    except (pnnx_py.PnnxError, OSError, UnicodeError, json.JSONDecodeError) as error:
        sys.exit(str(error))
