"""A measurement beside its target."""

import time
from collections.abc import Awaitable, Sequence
from dataclasses import dataclass
from statistics import median


@dataclass(frozen=True)
class Figure:
    work: str
    value: float
    limit: float
    unit: str
    detail: str = ""


def ratio(work: str, ours: Sequence[float], base: Sequence[float], base_name: str, limit: float) -> Figure:
    """The median ratio of times that were taken in pairs, so that a slow spell of the machine hits both."""
    value = median(one / other for one, other in zip(ours, base, strict=True))
    detail = f"{median(ours) * 1000:,.1f} ms against {median(base) * 1000:,.1f} ms"
    return Figure(work, value, limit, f"× {base_name}", detail)


async def seconds(work: Awaitable[object]) -> float:
    start = time.perf_counter()
    await work
    return time.perf_counter() - start
