"""How a conversation goes on from a result."""

import json

from tests.generated.json_values import dumped
from tests.support.validity import citations


def continued(result, later, format):
    """The result and the later messages, which cite only what the model could still see, by its new index."""
    if format not in ("anthropic", "bedrock") or '"citations": [' not in (text := dumped(later)):
        return [*result, *later]
    later = json.loads(text)
    if format == "anthropic":
        find, aim = citations.anthropic_citations, _aim_anthropic
    else:
        find, aim = citations.bedrock_citations, _aim_bedrock
    earlier = sum(1 for _ in find(result))
    for position, (block, sources) in enumerate(find([*result, *later])):
        if position >= earlier:
            block["citations"] = [citation for citation in block["citations"] if aim(citation, sources)]
            if not block["citations"]:
                del block["citations"]
    return [*result, *later]


def _aim_anthropic(citation, sources):
    title = citation.get("document_title") or citation.get("title")
    for key, kind in citations.ANTHROPIC_INDEXES.items():
        if key in citation:
            citation[key] = _index(sources[kind], title)
    return not any(citations.anthropic_fault(citation, sources))


def _aim_bedrock(citation, sources):
    [location] = citation["location"].values()
    for key, kind in citations.BEDROCK_INDEXES.items():
        if key in location:
            location[key] = _index(sources[kind], citation["title"])
    return not any(citations.bedrock_fault(citation, sources))


def _index(sources, title):
    return next(
        (n for n, source in enumerate(sources) if title in (source.get("title"), source.get("name"))), None
    )
