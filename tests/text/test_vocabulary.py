import hashlib
import inspect

from tiktoken_ext import openai_public

from hermes_mcp.text.tokens import SPLIT_PATTERN, read_vocabulary


def test_the_bundled_vocabulary_and_pattern_are_tiktokens_o200k(monkeypatch):
    assert hashlib.sha256(read_vocabulary()).hexdigest() in inspect.getsource(openai_public.o200k_base)
    monkeypatch.setattr(openai_public, "load_tiktoken_bpe", lambda *_, **__: {})
    assert openai_public.o200k_base()["pat_str"] == SPLIT_PATTERN
