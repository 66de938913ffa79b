"""Reading a tool's result, and the media in it."""

import re
from typing import Any

from hermes_mcp.formats.content import as_text, block_type, blocks, text_and_place, without_cache_control
from hermes_mcp.formats.speakers import typed_in_result
from hermes_mcp.model.conversation import REF_PATTERN, Call, Passage, Place, Result, make_passage, make_ref
from hermes_mcp.text.tokens import is_media

_MEDIA_LINE = re.compile(rf"^\[\w+ {REF_PATTERN}\]$", re.MULTILINE)


def read_result(
    answered: tuple[int | None, Call | None],
    content: Any,
    place: Place | None,
    *,
    flagged: bool = False,
    lead: str = "",
) -> list[Passage]:
    """A result, followed by any media in it. Those are originals of their own, which the result names."""
    texts, media = [], []
    is_block_list = isinstance(content, list) and all(block_type(block) for block in content)
    for _, block in blocks(content if is_block_list else as_text(content), ()):
        if isinstance(block, dict) and is_media(block):
            media.append(make_passage("media", as_text(without_cache_control(block))))
            texts.append(f"[{block['type']} {media[-1].ref}]")
        else:
            texts.append(text_and_place(without_cache_control(block), ())[0])
    text, (position, call) = "\n".join(texts), answered
    typed = typed_in_result(text, call, flagged=flagged)
    result = Result(
        kind="result",
        text=text,
        ref=make_ref(text),
        typed=typed,
        place=place,
        call=position,
        flagged=flagged,
        lead=lead,
    )
    return [result, *media]


def media_count(result: Result) -> int:
    return len(_MEDIA_LINE.findall(result.text)) if " ref:" in result.text else 0
