"""How much sooner a long history is summarized than if its requests were made one after another.

A scripted model on loopback takes the same time for every request, and writes as much as it is asked to,
so that the parts need merging. No tool result is long enough to be clipped: the model reads everything.
"""

import asyncio
import os
import re
import sys
import time
from tempfile import TemporaryDirectory

import click

from hermes_mcp import Compactor
from hermes_mcp.formats import FORMATS
from hermes_mcp.formats.base import MessageCounter
from hermes_mcp.model.conversation import Message, fingerprint
from hermes_mcp.text.tokens import TokenCounter
from tests.summarizers.histories import turn
from tests.support.scripted_model import PROVIDERS, Request, ScriptedModel, summary

_KEY_VARIABLE = "HERMES_BENCH_KEY"
_WORDS_AN_ENTRY = 12


@click.command(help=__doc__)
@click.option("--tokens", type=click.IntRange(5_000), default=400_000, show_default=True, help="The history.")
@click.option("--window", type=click.IntRange(1_000), default=32_000, show_default=True, help="The model's.")
@click.option("--seconds", type=click.FloatRange(0), default=5.0, show_default=True, help="For each request.")
@click.option("--provider", type=click.Choice(PROVIDERS), default="anthropic", show_default=True)
def main(tokens: int, window: int, seconds: float, provider: str) -> None:
    messages = history_of(tokens)
    os.environ[_KEY_VARIABLE] = "dummy"
    with ScriptedModel(lambda request: answer(request, seconds)) as model, TemporaryDirectory() as home:
        settings = model.settings(
            provider, context_tokens=window, api_key_env=_KEY_VARIABLE, deadline_seconds=3_600
        )
        compactor = Compactor(home, {"summarizer": settings, "search": {"by_meaning": False}})
        start = time.perf_counter()
        result = asyncio.run(compactor.compress_context(messages=messages, tail_tokens=0))
        elapsed = time.perf_counter() - start
    if result.method != "model":
        sys.exit(" ".join(warning.message for warning in result.warnings))
    in_series = sum(request.seconds for request in model.requests)
    click.echo(f"History:   {result.tokens_before:,} tokens, through a window of {window:,}")
    click.echo(f"Requests:  {len(model.requests)}, at most {model.most_in_flight} at once")
    click.echo(f"Their sum: {in_series:.1f} s")
    click.echo(f"The call:  {elapsed:.1f} s, which is {elapsed / in_series:.2f} of the sum")


def history_of(tokens: int) -> list[Message]:
    counter, messages = MessageCounter(FORMATS["openai"], TokenCounter()), []
    while tokens > 0:
        messages += (latest := turn(len(messages)))
        tokens -= counter.count_all(latest)
    return messages


def answer(request: Request, seconds: float) -> str:
    request.stall(seconds)
    words = int(re.findall(r"at most (\d+) words", request.material)[-1])
    name = fingerprint(request.material)[:6]
    entries = (
        f"Pass {name}-{number} found that the rows of its shard were all balanced"
        for number in range(words // _WORDS_AN_ENTRY)
    )
    return summary(done=list(entries))


if __name__ == "__main__":
    main()
