"""Logs that are larger than the limit, compressed, or endless."""

import io
import json
import tracemalloc
from pathlib import Path

import pytest

from hermes_mcp import Compactor, InputError
from hermes_mcp.hosts.logs import json_values, sizes
from hermes_mcp.hosts.logs.locate import find_calling_log
from hermes_mcp.hosts.logs.saved import read_saved
from hermes_mcp.hosts.logs.unpacking import zstd
from hermes_mcp.settings import LimitSettings
from tests.hosts.logs.reading import parsed, texts
from tests.support.logs import LOGS, ClaudeCodeLog, CodexLog, PiLog, json_lines

BULK = "x" * 2**18
ONE_MB = LimitSettings(max_request_mb=1)
PADDINGS = {
    "codex-compacted": (CodexLog, lambda log: log.add("compacted", message="", replacement_history=[BULK])),
    "codex-event": (CodexLog, lambda log: log.add("event_msg", type="user_message", message=BULK)),
    "claude-progress": (ClaudeCodeLog, lambda log: log.add("progress", data=BULK)),
    "claude-subagent": (ClaudeCodeLog, lambda log: log.user(BULK, isSidechain=True)),
    "pi-state": (PiLog, lambda log: log.add("custom", data=BULK)),
}


class Endless(io.RawIOBase):
    def __init__(self, opening, repeated):
        self._pending, self._repeated, self.size = opening, repeated * (2**16 // len(repeated) + 1), 0

    def readable(self):
        return True

    def readinto(self, buffer):
        self._pending = self._pending or self._repeated
        size = min(len(buffer), len(self._pending))
        buffer[:size], self._pending = self._pending[:size], self._pending[size:]
        self.size += size
        return size


def compress_on_disk(path):
    packed = path.with_name(f"{path.name}.zst")
    packed.write_bytes(zstd.compress(path.read_bytes()))
    path.unlink()
    return packed


@pytest.mark.parametrize("pack", [Path, compress_on_disk], ids=["plain", "zst"])
@pytest.mark.parametrize("padding", PADDINGS)
def test_what_is_skipped_takes_neither_the_limit_nor_memory(padding, pack, home):
    make, pad = PADDINGS[padding]
    log = make()
    log.user("Plant")
    for _ in range(128):
        pad(log)
    log.assistant("Planted")
    path = pack(log.save(home))
    tracemalloc.start()
    saved = read_saved(path, "log", ONE_MB)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert [message["content"][0]["text"] for message in saved.messages] == ["Plant", "Planted"]
    assert peak < len(log.data) / 2


@pytest.mark.parametrize("make", LOGS)
def test_a_conversation_over_the_limit_is_refused_before_its_end(make):
    log = make()
    for _ in range(64):
        log.user(BULK)
    stream = io.BytesIO(log.data)
    with pytest.raises(InputError, match=r"^log is over 1 MB \(limits\.max_request_mb\)\.$"):
        read_saved(stream, "log", ONE_MB)
    assert stream.tell() < len(log.data) / 3


@pytest.mark.parametrize(
    ("opening", "repeated"),
    [(b'{"text": "', b"x"), (b"[", b"1,"), (b"", b"\0"), (b"", b"\n"), (b"{oops\n", b"junk\n")],
)
def test_an_endless_record_is_refused(opening, repeated, tmp_path):
    opening = CodexLog().data + opening
    stream = Endless(opening, repeated)
    (bomb := tmp_path / "log.zst").write_bytes(zstd.compress(opening) + zstd.compress(repeated * 2**20) * 999)
    for source in (io.BufferedReader(stream), bomb):
        with pytest.raises(InputError, match=r"is over 1 MB .* in a single record"):
            read_saved(source, "log", ONE_MB)
    assert stream.size < 20 * 2**20


@pytest.mark.parametrize(
    ("record", "cause"),
    [({}, "over 1,000 records"), ({"padding": BULK}, "over 0.01 GB")],
    ids=["tiny", "large"],
)
def test_an_endless_log_of_skipped_records_is_refused(record, cause, monkeypatch):
    monkeypatch.setattr(sizes, "MAX_RECORDS", 1_000)
    monkeypatch.setattr(sizes, "MAX_FILE_GB", 0.01)
    with pytest.raises(InputError, match=cause):
        read_saved(io.BufferedReader(Endless(CodexLog().data, json_lines([record]))), "log", ONE_MB)


@pytest.mark.parametrize("chunk", range(1, 12))
def test_where_a_read_ends_makes_no_difference(chunk, monkeypatch):
    log = CodexLog()
    log.add("response_item", type="odd", values=[-1.5e-10, True, None, 'é🌱\\"'] * 20)
    data = log.data + b'{"torn": tr\n' + json.dumps(log.records[1], indent=1, ensure_ascii=False).encode()
    whole = parsed(data)
    monkeypatch.setattr(json_values, "_CHUNK_BYTES", chunk)
    assert parsed(data) == whole
    with pytest.raises(InputError, match="line 2: Expecting value at column 302"):
        parsed(b"\n[" + b"10," * 100 + b"oops]")


@pytest.mark.parametrize("damage", [lambda data: data[:-9], lambda data: data[:4] + b"\xff" * 40])
def test_a_damaged_compressed_log_is_refused(damage, tmp_path):
    (path := tmp_path / "log.zst").write_bytes(damage(zstd.compress(CodexLog().data)))
    with pytest.raises(InputError, match="Cannot unpack log, which is damaged or incomplete"):
        read_saved(path, "log", ONE_MB)


def test_only_a_name_says_that_a_log_is_compressed():
    with pytest.raises(InputError, match=r"give a path that ends in \.zst"):
        parsed(zstd.compress(CodexLog().data))


def test_a_log_continues_a_compressed_one_from_where_it_left_it(home):
    log = CodexLog()
    log.user("Plant")
    fork = CodexLog("fork", history_base=log.so_far())
    log.user("Fell")
    fork.user("Graft")
    compress_on_disk(log.save(home))
    assert (texts(fork), parsed(fork.data).warnings) == (["Plant", "Graft"], [])


async def test_the_callers_log_may_be_compressed(home):
    log = CodexLog()
    log.user("Plant the quince")
    path = compress_on_disk(log.save(home))
    assert find_calling_log({"threadId": "codex-1"}, []).path == path
    await Compactor().compress_context(transcript=str(path))
    assert "Plant the quince" in await Compactor().get_summary(session_id="codex-1")


def test_an_older_part_does_not_become_the_callers_log_by_being_compressed(home):
    current = CodexLog(file_id="second").save(home)
    compress_on_disk(CodexLog().save(home))
    assert find_calling_log({"threadId": "codex-1"}, []).path == current
