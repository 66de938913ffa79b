"""How near each original is to a query. This needs numpy, which comes with the extra `semantic`."""

from collections.abc import Mapping

import numpy
from numpy.typing import NDArray

from hermes_mcp.search.chunks import Nearness

_DOUBT = 4
"""As if there were this many more chunks of no direction: the mean of a few is mostly their own meaning."""


def measure_nearness(query: bytes, packed: Mapping[str, bytes]) -> dict[str, Nearness]:
    """Measure originals, each given by ref as `pack_vectors` made it."""
    record = numpy.dtype([("span", "<u4", 2), ("vector", "i1", len(query))])
    chunks = numpy.frombuffer(b"".join(packed.values()), record)
    if not len(chunks):
        return {}
    vectors = numpy.vstack([chunks["vector"], numpy.frombuffer(query, "i1")], dtype="f4")
    _normalize(vectors)
    # What all the texts have in common says nothing, and in some models it is most of every vector.
    vectors -= vectors[:-1].sum(axis=0) / (len(chunks) + _DOUBT)
    _normalize(vectors)
    cosines = numpy.einsum("ij,j->i", vectors[:-1], vectors[-1])  # unlike `@`, it starts no threads
    deviations = ((cosines - cosines.mean()) / (cosines.std() or 1)).tolist()
    spans, start, nearest = chunks["span"].tolist(), 0, {}
    for ref, body in packed.items():
        end = start + len(body) // record.itemsize
        if end > start:
            best = max(range(start, end), key=deviations.__getitem__)
            nearest[ref] = Nearness(deviations[best], tuple(spans[best]))
        start = end
    return nearest


def _normalize(vectors: NDArray[numpy.float32]) -> None:
    vectors /= numpy.sqrt(numpy.einsum("ij,ij->i", vectors, vectors)).clip(1e-6)[:, None]
