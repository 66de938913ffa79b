"""The process that holds a model: `python -m hermes_mcp.embedding.worker MODEL`.

It writes lines of JSON: perhaps `{"state": "downloading"}`, then `{"state": "ready", "detail": identity}` or
`{"state": "failed", "detail": cause}`. It then answers each line `[role, text]` with a vector of signed
bytes, in hex, until its input ends.
"""

import hashlib
import json
import os
import sys
from collections.abc import Callable

from hermes_mcp.embedding.files import ModelFiles, find_model

_LIBRARY_SETTINGS = {
    "ORT_DISABLE_TELEMETRY": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "TOKENIZERS_PARALLELISM": "false",
    "OPENBLAS_NUM_THREADS": "1",
}
_NICENESS = 10


def main(model: str) -> None:
    os.environ.update(_LIBRARY_SETTINGS)
    if sys.platform != "win32":
        os.nice(_NICENESS)
    try:
        files = find_model(model, lambda: _say({"state": "downloading"}))
        embed = _load(files)
        embed("query", "a trial")
    except Exception as error:  # the libraries share no base class, and their words name the cause
        _say({"state": "failed", "detail": str(error) or type(error).__name__})
        return
    _say({"state": "ready", "detail": _identify(files)})
    for line in sys.stdin:
        _say(embed(*json.loads(line)).hex())


def _say(value: object) -> None:
    print(json.dumps(value), flush=True)


def _load(files: ModelFiles) -> Callable[[str, str], bytes]:
    import numpy
    from fastembed import TextEmbedding
    from fastembed.common.model_description import ModelSource, PoolingType

    # fastembed takes a model that it does not list under any name. It never uses `dim` to run one.
    name, pooling = "hermes-mcp/model", PoolingType(files.read_pooling())
    TextEmbedding.add_custom_model(name, pooling, True, ModelSource(hf=name), dim=0, model_file=files.weights)
    folder, prompts = str(files.folder), files.read_prompts()
    model = TextEmbedding(name, cache_dir=folder, specific_model_path=folder, threads=1, cuda=False)

    def embed(role: str, text: str) -> bytes:
        # One at a time: in a batch, a quantized model's vector depends on the other texts.
        [vector] = model.embed([prompts[role] + text])
        scaled = vector * (127 / (numpy.abs(vector).max() or 1))
        return bytes(scaled.round().astype(numpy.int8))

    return embed


def _identify(files: ModelFiles) -> str:
    """Name a model by its content, so that one folder's old and new weights never share vectors."""
    with (files.folder / files.weights).open("rb") as weights:
        digest = hashlib.file_digest(weights, "sha256")
    digest.update(json.dumps([files.read_pooling(), files.read_prompts()]).encode())
    return digest.hexdigest()[:12]


if __name__ == "__main__":
    main(sys.argv[1])
