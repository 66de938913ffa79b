"""A real ONNX model small enough to write here, and a hub on loopback that serves it."""

import hashlib
import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy
import onnx
from onnx import TensorProto, helper, numpy_helper
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers

MEANINGS = [
    "budget spend money afford",
    "allergic peanuts food avoid",
    "car vehicle drive",
    "dog pet puppy",
    "index cache token parser record column buffer queue",
    "socket header window branch vector ledger packet",
    "reading part",
]
"""The words of a row have the same vector. All other words have one more."""


def write_model(folder, *, meanings=MEANINGS, weights="onnx/model.onnx"):
    rows = {word: row for row, words in enumerate(meanings, 1) for word in words.split()}
    vocabulary = {word: number for number, word in enumerate(["[UNK]", *rows])}
    table = numpy.eye(len(meanings) + 1, dtype="f4")[[0, *rows.values()]]
    table[0] *= 0.05
    graph = helper.make_graph(
        [helper.make_node("Gather", ["table", "input_ids"], ["last_hidden_state"])],
        "bag of words",
        [helper.make_tensor_value_info("input_ids", TensorProto.INT64, ["texts", "tokens"])],
        [helper.make_tensor_value_info("last_hidden_state", TensorProto.FLOAT, ["texts", "tokens", None])],
        [numpy_helper.from_array(table, "table")],
    )
    (folder / weights).parent.mkdir(parents=True, exist_ok=True)
    onnx.save(
        helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)]), folder / weights
    )
    tokenizer = Tokenizer(models.WordLevel(vocabulary, "[UNK]"))
    tokenizer.normalizer, tokenizer.pre_tokenizer = normalizers.Lowercase(), pre_tokenizers.Whitespace()
    tokenizer.save(str(folder / "tokenizer.json"))
    (folder / "tokenizer_config.json").write_text(json.dumps({"model_max_length": 256, "pad_token": "[UNK]"}))
    return folder


@contextmanager
def hub(folder):
    """Serve a folder's files as those of any model. Weights wait while `is_open` is cleared."""
    files = {
        path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()
    }

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.paths.append(self.path)
            if "/tree/" in self.path:
                listing = [
                    {"type": "file", "path": name, "size": len(files[name]), "oid": "0"} for name in files
                ]
                body = json.dumps(listing).encode()
            else:
                body = files.get(self.path.partition("/resolve/")[2].partition("/")[2])
            if self.path.endswith(".onnx"):
                server.is_open.wait()
            self.send_response(404 if body is None else 200)
            self.send_header("Content-Length", str(len(body or b"")))
            self.send_header("ETag", hashlib.sha256(body or b"").hexdigest())
            self.send_header("X-Repo-Commit", "1" * 40)
            self.end_headers()
            if self.command == "GET":
                self.wfile.write(body or b"")

        do_HEAD = do_GET

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.url, server.paths, server.is_open = (
            f"http://127.0.0.1:{server.server_port}",
            [],
            threading.Event(),
        )
        server.is_open.set()
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server
        finally:
            server.is_open.set()
            server.shutdown()
