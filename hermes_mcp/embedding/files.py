"""A model's files: in a folder, or in the hub's cache, into which they are downloaded once."""

import json
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hermes_mcp.errors import SettingsError

_WEIGHTS = (
    "onnx/model_quantized.onnx",
    "onnx/model_quint8_avx2.onnx",
    "onnx/model.onnx",
    "model_quantized.onnx",
    "model_optimized.onnx",
    "model.onnx",
)
"""In order of preference. Quantized weights are a quarter of the size."""
_POOLING, _PROMPTS = "1_Pooling/config.json", "config_sentence_transformers.json"
_TOKENIZER = ("tokenizer.json", "tokenizer_config.json")
_SMALL_FILES = (*_TOKENIZER, "special_tokens_map.json", "config.json", _POOLING, _PROMPTS)
_HUB_NAME = re.compile(r"\w[\w.-]*/[\w.-]+")


@dataclass(frozen=True)
class ModelFiles:
    """An ONNX model in the layout of sentence-transformers."""

    folder: Path
    weights: str

    def read_pooling(self) -> str:
        """Read which of a text's tokens make its vector, under fastembed's name for that."""
        modes = self._read_json(_POOLING)
        if modes.get("pooling_mode_cls_token") or modes.get("pooling_mode") == "cls":
            return "CLS"
        is_last = modes.get("pooling_mode_lasttoken") or modes.get("pooling_mode") == "lasttoken"
        return "LAST_TOKEN" if is_last else "MEAN"

    def read_prompts(self) -> dict[str, str]:
        """Read the words that the model expects before a query, and before a passage."""
        prompts = self._read_json(_PROMPTS).get("prompts") or {}
        passage = prompts.get("document") or prompts.get("passage") or ""
        return {"query": prompts.get("query") or "", "passage": passage}

    def _read_json(self, name: str) -> Any:
        path = self.folder / name
        return json.loads(path.read_bytes()) if path.exists() else {}


def find_model(model: str, announce_download: Callable[[], None]) -> ModelFiles:
    """Find a folder's model, or a hub name's. The hub is asked only for one that is not in its cache."""
    folder = Path(model).expanduser()
    if not folder.is_dir():
        if not _HUB_NAME.fullmatch(model):
            raise SettingsError("it is no folder, and no hub name like owner/model")
        folder = _find_cached(model) or _download(model, announce_download)
    files = ModelFiles(folder, _choose_weights(_list_weights(folder)))
    if missing := [name for name in _TOKENIZER if not (folder / name).exists()]:
        raise SettingsError(f"it has no {missing[0]}")
    return files


def _list_weights(folder: Path) -> list[str]:
    return [name for name in _WEIGHTS if (folder / name).exists()]


def _choose_weights(names: Iterable[str]) -> str:
    if offered := set(names).intersection(_WEIGHTS):
        return min(offered, key=_WEIGHTS.index)
    raise SettingsError("it has no ONNX weights, such as onnx/model.onnx")


def _find_cached(model: str) -> Path | None:
    from huggingface_hub import snapshot_download

    with suppress(FileNotFoundError):
        folder = Path(snapshot_download(model, allow_patterns=list(_TOKENIZER), local_files_only=True))
        return folder if _list_weights(folder) else None
    return None


def _download(model: str, announce: Callable[[], None]) -> Path:
    from huggingface_hub import hf_hub_download, list_repo_files

    announce()
    try:
        offered = list_repo_files(model)
        weights = _choose_weights(offered)
        # The weights come last, so that they stand for a whole download.
        for name in (*_SMALL_FILES, f"{weights}_data"):
            if name in offered:
                hf_hub_download(model, name)
        return Path(hf_hub_download(model, weights)).parents[weights.count("/")]
    except Exception as error:  # the hub's errors and its HTTP library's share no base class
        raise SettingsError(f"the download from the Hugging Face hub failed: {error}") from error
