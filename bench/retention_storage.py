"""What keeping every original costs on disk."""

from collections.abc import Sequence
from dataclasses import dataclass

from bench.conversations import Stretch
from bench.needed_later import texts_in
from bench.product import compress_and_index, scratch_compactor


@dataclass(frozen=True)
class Storage:
    text_bytes: int
    database_bytes: int
    growth_when_resent: int


async def measure_storage(stretches: Sequence[Stretch]) -> Storage:
    """Compact every stretch into one store, twice. A text that repeats counts once."""
    sizes = []
    with scratch_compactor() as (compactor, home):
        for _ in range(2):
            for number, stretch in enumerate(stretches):
                await compress_and_index(
                    compactor, f"stretch-{number}", messages=stretch.messages, format="openai"
                )
            sizes.append(sum(path.stat().st_size for path in home.iterdir()))
    texts = {text for stretch in stretches for text in texts_in(stretch.messages)}
    return Storage(sum(len(text.encode(errors="replace")) for text in texts), sizes[0], sizes[1] - sizes[0])
