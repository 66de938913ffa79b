"""Other compactors, each at a pinned version in its own virtual environment.

Some call out by default, so they run with an empty environment in a network namespace of their own,
which needs Linux.
"""

import json
import subprocess
import sys
import tempfile
import venv
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from bench.conversations import Message
from bench.needed_later import count_tokens

_ENVIRONMENTS = Path(__file__).parent.parent / ".cache" / "peers"
_WORKER = Path(__file__).with_name("peer_worker.py")
_NO_NETWORK = ("unshare", "--map-root-user", "--net")


@dataclass(frozen=True)
class Peer:
    package: str
    version: str
    label: str


@dataclass(frozen=True)
class Compacted:
    messages: list[Message]
    seconds: float | None = None


LANGCHAIN = Peer("langchain", "1.7.1", "LangChain 1.7.1 ClearToolUsesEdit")
HERMES_AGENT = Peer("hermes-agent", "0.19.0", "hermes-agent 0.19.0 fallback")
HEADROOM = Peer("headroom-ai", "0.42.0", "headroom 0.42.0")
PEERS = (LANGCHAIN, HERMES_AGENT, HEADROOM)


def newest_messages(messages: list[Message], budget: int) -> Compacted:
    """The baseline: as many of the newest messages as fit."""
    start = len(messages)
    while start and (budget := budget - count_tokens([messages[start - 1]])) >= 0:
        start -= 1
    return Compacted(messages[start:])


def run_peer(peer: Peer, histories: Sequence[list[Message]]) -> list[Compacted]:
    """Compact each history with no model, and time it. `run_peer(HERMES_AGENT, [messages])[0].seconds`"""
    python = install(peer)
    with tempfile.TemporaryDirectory() as scratch:
        source, target = Path(scratch, "input.json"), Path(scratch, "output.json")
        source.write_text(json.dumps(list(histories)))
        environment = ("env", "-i", f"HOME={scratch}", f"TMPDIR={scratch}")
        _run(
            peer, *_NO_NETWORK, *environment, python, "-I", _WORKER, peer.package, source, target, cwd=scratch
        )
        return [Compacted(*entry) for entry in json.loads(target.read_bytes())]


def install(peer: Peer) -> Path:
    """The Python of the peer's environment, which is made on first use."""
    folder = _ENVIRONMENTS.resolve() / f"{peer.package}-{peer.version}"
    python, finished = folder / "bin" / "python", folder / "installed"
    if not finished.exists():
        print(f"Installing {peer.package} {peer.version} into {folder}", file=sys.stderr)
        venv.create(folder, clear=True, symlinks=True, with_pip=True)
        _run(peer, python, "-m", "pip", "install", "--quiet", f"{peer.package}=={peer.version}")
        finished.touch()
    return python


def _run(peer: Peer, *command: str | Path, cwd: str | None = None) -> None:
    process = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    if process.returncode:
        raise ChildProcessError(f"{peer.label} failed:\n{process.stderr[-2000:]}")
