"""Cutting down what must stay in a history: the newest results and images, and huge texts."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from hermes_mcp.engine.edits import Edit, get_value
from hermes_mcp.engine.load import History
from hermes_mcp.engine.pruner import Pruner
from hermes_mcp.engine.stubs import (
    label_argument,
    label_result,
    label_text,
    write_attachment_stubs,
    write_excerpt,
    write_media_stub,
)
from hermes_mcp.formats.base import to_text
from hermes_mcp.model.conversation import Call, Passage, Place, Result, Step, make_passage
from hermes_mcp.text.language import clip
from hermes_mcp.text.tokens import MEDIA_TOKENS

_HUGE_TOKENS = 2_000
"""What a step says and asks is never cut down if it comes to no more than this."""
_LEAST_TOKENS = 150
"""Fewer say too little about a text. Each of the first few texts keeps this many, whatever the budget."""
_FEW = 4
_STUB_TOKENS = 25
_MOST_CHARS_PER_TOKEN = 8
_SPOKEN = ("user", "host", "assistant", "thinking")


@dataclass(frozen=True)
class Bulk:
    """Texts and images that can be cut down: the tokens of each text, and the number of images."""

    sizes: Sequence[int] = ()
    images: int = 0
    image_tokens: int = MEDIA_TOKENS

    @property
    def tokens(self) -> int:
        return sum(self.sizes) + self.images * self.image_tokens

    def share(self, room: int, least_images: int = 0) -> tuple[int | None, int | None]:
        """Share `room` out: how many tokens each text may have, and how many images stay. None is all."""
        if self.tokens <= room:
            return None, None
        room -= _STUB_TOKENS * self.images
        fitting = max(room - sum(self.sizes), room // 2, 0) // self.image_tokens
        images = min(self.images, max(fitting, least_images))
        cap = _find_cap(self.sizes, room - images * self.image_tokens)
        return cap, images if images < self.images else None


def _find_cap(sizes: Sequence[int], room: int) -> int | None:
    """Find the largest cap under which the sizes add up to `room`, so that the small ones stay whole."""
    room = max(room, _LEAST_TOKENS * min(len(sizes), _FEW))
    for done, size in enumerate(sorted(sizes)):
        if size > (cap := room // (len(sizes) - done)):
            return cap
        room -= size
    return None


class Excerpter:
    """Measures and makes the edits that bring steps under caps. The same caps give the same bytes."""

    def __init__(self, history: History) -> None:
        self._history, self._pruner = history, Pruner(history)
        self._sent, self._counter = history.sent, history.counter

    def weigh(self, step: Step) -> Bulk:
        """Weigh a step's results and images."""
        sizes = [self._count_text_of(result) for result in step.results if result.place]
        return Bulk(sizes, len(list(_walk_images(step))), self._scale(MEDIA_TOKENS))

    def weigh_texts(self, step: Step) -> list[int]:
        """Weigh what a step says and asks, if that is huge."""
        return [size for _, size in self._list_texts(step)]

    def cut_results(self, step: Step, tokens: int | None, images: int | None) -> list[Edit]:
        """Cut each result down to `tokens`, and leave the newest `images` of the step."""
        results = [pair for pair in step.walk_passages() if isinstance(pair[0], Result) and pair[0].place]
        cut = {id(result) for result in step.results if tokens is not None and self._is_over(result, tokens)}
        shown = [(media, holder) for media, holder in _walk_images(step) if id(holder) not in cut]
        surplus = shown[: max(0, len(shown) - images)] if images is not None else []
        cut.update(id(holder) for media, holder in surplus if not media.place)
        stubs = {
            id(result): write_attachment_stubs(result) for result in step.results if surplus and result.media
        }
        edits: list[Edit] = []
        for media, holder in surplus:
            if id(holder) not in cut:
                stub = stubs[id(holder)][media.ref] if holder else write_media_stub(media)
                edits += self._pruner.stub_media(media, stub)
        for result, call in results:
            if id(result) in cut and isinstance(result, Result):
                edits += self._cut_result(step, call, result, tokens)
        return edits

    def cut_results_by_estimate(self, step: Step, over: int, size: int) -> list[Edit]:
        """Replay what database 1 stored: results of more than `over` tokens, cut to about `size`."""
        edits: list[Edit] = []
        for result, call in step.walk_passages():
            if isinstance(result, Result) and result.place:
                tokens = self._counter.count(result.text)
                if tokens > max(over, 120):
                    chars, text = len(result.text) * max(size, 120) // tokens, result.text[len(result.lead) :]
                    label = label_result(result, self._pruner.describe(step, call, result))
                    excerpt = write_excerpt(label, text, chars * 2 // 3, chars // 3)
                    edits += self._pruner.replace_result(result, excerpt)
        return edits

    def cut_texts(self, step: Step, tokens: int) -> list[Edit]:
        """Cut each of a step's huge texts and arguments down to `tokens`."""
        edits: list[Edit] = []
        for passage, size in self._list_texts(step):
            if size <= tokens or not passage.place:
                continue
            old = get_value(self._sent.messages, passage.place)
            if isinstance(passage, Call):
                edit = self._cut_arguments(passage, passage.place, old, tokens)
            else:
                excerpt = self._excerpt_text(passage, tokens)
                edit = Edit(
                    passage.place, self._sent.format.write_text_excerpt(old, excerpt), passage.kind, excerpt
                )
            if self._count_value(edit.value) < size:
                edits.append(edit)
        return edits

    def cut_words(self, words: Passage, tokens: int) -> str | None:
        """Excerpt a request that is repeated without its message, if it is huge."""
        is_over = self._counter.count(words.text) > max(tokens, _HUGE_TOKENS)
        return self._excerpt_text(words, tokens) if is_over else None

    def _excerpt_text(self, passage: Passage, tokens: int) -> str:
        return self._excerpt(
            label_text(passage, self._counter.count_unscaled(passage.text)), passage.text, tokens
        )

    def _list_texts(self, step: Step) -> list[tuple[Passage, int]]:
        # A call that has not run yet keeps its arguments: the caller may run it from the new history.
        ran = (call for call, result in step.pair_calls() if result)
        passages = (*(passage for passage in step.passages if passage.kind in _SPOKEN), *ran)
        texts = [(p, self._count_value(get_value(self._sent.messages, p.place))) for p in passages if p.place]
        return texts if sum(size for _, size in texts) > _HUGE_TOKENS else []

    def _cut_result(self, step: Step, call: Call | None, result: Result, tokens: int | None) -> list[Edit]:
        label, text = (
            label_result(result, self._pruner.describe(step, call, result)),
            result.text[len(result.lead) :],
        )
        excerpt = f"{label}\n{text}" if tokens is None else self._excerpt(label, text, tokens)
        return self._pruner.replace_result(result, excerpt)

    def _cut_arguments(self, call: Call, place: Place, old: Any, tokens: int) -> Edit:
        fmt = self._sent.format
        arguments = fmt.read_arguments(old)
        if not (isinstance(arguments, dict) or (call.shape == "text" and isinstance(arguments, str))):
            return Edit(place, old, "call", "")
        values: list[Any] = []
        _map_values(arguments, values.append, call.shape)
        cap = _find_cap([self._count_escaped(to_text(value)) for value in values], tokens - 5 * len(values))
        originals: list[Passage] = []

        def shorten(value: Any) -> Any:
            text = to_text(value)
            if cap is None or self._count_escaped(text) <= max(cap, 2 * _STUB_TOKENS):
                return value
            originals.append(make_passage("call", text))
            label = label_argument(originals[-1], is_json=not isinstance(value, str))
            return self._excerpt(label, text, cap, self._count_escaped)

        shortened = _map_values(arguments, shorten, call.shape)
        new = fmt.write_arguments(old, shortened) if isinstance(shortened, dict) else shortened
        return Edit(place, new, "call", to_text(new), tuple(originals))

    def _excerpt(self, label: str, text: str, tokens: int, count: Callable[[str], int] | None = None) -> str:
        """Write the longest excerpt that measures at most `tokens`, or else its label alone."""
        count = count or self._counter.count
        if len(text) < tokens * _MOST_CHARS_PER_TOKEN and count(whole := f"{label}\n{text}") <= tokens:
            return whole
        room = tokens - count(write_excerpt(label, text, 0, 0)) - 2
        while True:
            head = _fit_chars(lambda chars: count(text[:chars]), len(text) * 2 // 3, room * 2 // 3)
            end = _fit_chars(lambda chars: count(text[-chars:]), len(text) // 3, room // 3)
            excerpt = write_excerpt(label, text, len(clip(text, head)), end)
            over = count(excerpt) - tokens
            if over <= 0 or room <= 0:
                return excerpt
            room -= over + room // 50

    def _is_over(self, result: Result, tokens: int) -> bool:
        return bool(result.place) and self._count_text_of(result) > tokens

    def _count_text_of(self, result: Result) -> int:
        return self._scale(self._pruner.count_result(result) - MEDIA_TOKENS * len(result.media))

    def _count_value(self, value: Any) -> int:
        is_object = isinstance(value, dict) and "type" not in value  # arguments, which are sent as JSON
        return self._scale(self._sent.format.count(to_text(value) if is_object else value, self._counter))

    def _count_escaped(self, text: str) -> int:
        return self._counter.count(to_text([text]))

    def _scale(self, tokens: int) -> int:
        return int(tokens * self._counter.scale)


def _fit_chars(count: Callable[[int], int], most: int, tokens: int) -> int:
    """Find nearly the most characters that `count` finds to be within `tokens`."""
    chars, percent = min(most, tokens * _MOST_CHARS_PER_TOKEN), 1
    while chars > 0 and (found := count(chars)) > tokens:
        chars = min(chars * (100 - percent) // 100, chars * tokens // found)
        percent = min(2 * percent, 30)  # a dense start would otherwise take many small steps
    return max(chars, 0)


def _walk_images(step: Step) -> Iterator[tuple[Passage, Result | None]]:
    """Yield each image or file that can give way, oldest first, with the result that holds it."""
    for passage in step.passages:
        if isinstance(passage, Result):
            yield from ((media, passage) for media in passage.media if passage.place)
        elif passage.kind == "media" and passage.place:
            yield passage, None


def _map_values(arguments: Any, change: Callable[[Any], Any], shape: str) -> Any:
    """Change each argument, or each text inside one if the provider prescribes their types."""
    if shape != "typed":
        return (
            {key: change(value) for key, value in arguments.items()}
            if isinstance(arguments, dict)
            else change(arguments)
        )
    if isinstance(arguments, dict):
        return {key: _map_values(value, change, shape) for key, value in arguments.items()}
    if isinstance(arguments, list):
        return [_map_values(value, change, shape) for value in arguments]
    return change(arguments) if isinstance(arguments, str) else arguments
