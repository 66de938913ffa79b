"""Install llama.cpp's server and a small model under .cache/, then start it on loopback.

    python scripts/llama_server.py [--port 8080] [--context 2048]

It needs micromamba, mamba or conda on PATH. The model is too small to write a true summary: it is there
to test the protocol, the overflow error and the fallback.
"""

import argparse
import json
import os
import shlex
import shutil
import subprocess
import sys
import venv
from pathlib import Path

PACKAGE = "llama.cpp=9222=cpu*"
MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
CACHE = Path(__file__).resolve().parent.parent / ".cache" / "llama"
SERVER = CACHE / "server" / "bin" / "llama-server"
WEIGHTS = CACHE / "smollm2-135m-instruct.gguf"
CONVERTER_NEEDS = ["gguf>=0.17,<1", "huggingface-hub>=1,<3", "safetensors>=0.5,<1"]


def run(*command: str | Path) -> None:
    subprocess.run(command, check=True, stdout=sys.stderr)


def install_server() -> None:
    conda = next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))), None)
    if conda is None:
        sys.exit("llama.cpp comes from conda-forge: put micromamba, mamba or conda on PATH.")
    channel = ("--override-channels", "--channel", "conda-forge")
    run(conda, "create", "--yes", "--quiet", "--prefix", SERVER.parent.parent, *channel, PACKAGE)


def install_model() -> None:
    """The converter's libraries go into an environment of their own, which this script then runs in."""
    converter = CACHE / "converter"
    venv.create(converter, with_pip=True, clear=True)
    python = converter / "bin" / "python"
    run(python, "-m", "pip", "install", "--quiet", "--disable-pip-version-check", *CONVERTER_NEEDS)
    run(python, __file__, "--convert")
    shutil.rmtree(converter)


def convert() -> None:
    import gguf
    import huggingface_hub

    source = CACHE / "converter" / "source"
    for name in ("config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors"):
        huggingface_hub.hf_hub_download(MODEL, name, local_dir=source)
    config = json.loads((source / "config.json").read_bytes())
    unfinished = WEIGHTS.with_suffix(".part")
    writer = gguf.GGUFWriter(unfinished, "llama")
    add_shape(writer, config)
    add_vocabulary(writer, source)
    add_tensors(writer, source, config)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    unfinished.rename(WEIGHTS)


def add_shape(writer, config: dict) -> None:
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])


def add_vocabulary(writer, source: Path) -> None:
    import gguf

    tokenizer = json.loads((source / "tokenizer.json").read_bytes())
    numbers = tokenizer["model"]["vocab"]
    tokens = sorted(numbers, key=numbers.get)
    control = {token["content"] for token in tokenizer["added_tokens"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types(
        [gguf.TokenType.CONTROL if t in control else gguf.TokenType.NORMAL for t in tokens]
    )
    gguf.SpecialVocab(source, load_merges=True).add_to_gguf(writer, quiet=True)


def add_tensors(writer, source: Path, config: dict) -> None:
    import gguf
    import numpy
    import safetensors

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    head_size = config["hidden_size"] // config["num_attention_heads"]
    for name, tensor in safetensors.deserialize((source / "model.safetensors").read_bytes()):
        # A bfloat16 is the upper half of a float32.
        bits = numpy.frombuffer(tensor["data"], numpy.uint16).astype(numpy.uint32) << 16
        values = bits.view(numpy.float32).reshape(tensor["shape"])
        if name.endswith(("q_proj.weight", "k_proj.weight")):
            # llama.cpp rotates neighbouring pairs, where these weights pair the two halves of a head.
            values = (
                values.reshape(-1, 2, head_size // 2, values.shape[1]).swapaxes(1, 2).reshape(values.shape)
            )
        kind = gguf.GGMLQuantizationType.Q8_0 if values.ndim == 2 else gguf.GGMLQuantizationType.F32
        target = names.get_name(name, try_suffixes=[".weight"])
        writer.add_tensor(target, gguf.quantize(values, kind), raw_dtype=kind)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--port", default="8080")
    parser.add_argument("--context", default="2048", help="the window, in tokens")
    parser.add_argument("--install-only", action="store_true", help="print where the tests find it, and stop")
    parser.add_argument("--convert", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.convert:
        convert()
        return
    if not SERVER.exists():
        install_server()
    if not WEIGHTS.exists():
        install_model()
    if options.install_only:
        print(f"export HERMES_TEST_LLAMA_SERVER={shlex.quote(str(SERVER))}")
        print(f"export HERMES_TEST_LLAMA_MODEL={shlex.quote(str(WEIGHTS))}")
        return
    address = ("--host", "127.0.0.1", "--port", options.port)
    os.execv(SERVER, [SERVER, "--model", WEIGHTS, *address, "--ctx-size", options.context, "--parallel", "1"])


if __name__ == "__main__":
    main()
