"""Keeping citations true when some of their sources have left the history."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Source:
    """A block that a citation can name: by its number among those of its kind, or by its label."""

    kind: str
    block: Any
    label: Any
    """Its title or its address."""


class Sources:
    """The sources of a history before and after it was rewritten. An edited one counts as gone."""

    def __init__(self, sent: Iterable[Source], kept: Iterable[Source]) -> None:
        self._sent: defaultdict[str, list[Source]] = defaultdict(list)
        self._numbers: defaultdict[str, dict[int, int]] = defaultdict(dict)
        for source in sent:
            self._sent[source.kind].append(source)
        for source in kept:
            self._numbers[source.kind][id(source.block)] = len(self._numbers[source.kind])
        labels: dict[tuple[str, str], bool] = {}
        for kind, sources in self._sent.items():
            for source in sources:
                key = kind, str(source.label)
                labels[key] = labels.get(key, False) or id(source.block) in self._numbers[kind]
        self._gone = {key for key, is_kept in labels.items() if not is_kept}

    def is_gone(self, kind: str, label: Any) -> bool:
        return (kind, str(label)) in self._gone

    def renumber(self, kind: str, number: Any, label: Any) -> Any:
        """Return the number that a cited source has now, or None if the citation must go."""
        sources, numbers = self._sent[kind], self._numbers[kind]
        if not (isinstance(number, int) and 0 <= number < len(sources)):
            return number  # it pointed nowhere before, so nothing is made worse
        source = sources[number]
        new = numbers.get(id(source.block))
        # A model that saw a compacted history numbered by that, even if its caller resends the full one.
        names_another = label and source.label and label != source.label
        return None if new != number and names_another else new
