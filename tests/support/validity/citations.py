"""Citations and their sources. An index counts the sources of its kind that the request holds."""

from tests.support.validity.common import blocks_of, fields, objects

BEDROCK_INDEXES = {"documentIndex": "document", "searchResultIndex": "searchResult"}
ANTHROPIC_INDEXES = {"document_index": "document", "search_result_index": "search_result"}


def anthropic_citations(messages):
    """Each text block that cites, with the sources before it by their type."""
    sources = {"document": [], "search_result": [], "web_search_result": []}
    for block in (block for message in messages for block in blocks_of(message)):
        content = block.get("content")
        for inner in (block, *objects(content), fields(fields(content).get("content"))):
            if str(inner.get("type")) in sources:
                sources[inner["type"]].append(inner)
        if block.get("type") == "text" and objects(block.get("citations")):
            yield block, sources


def anthropic_citation_faults(messages):
    for block, sources in anthropic_citations(messages):
        for citation in objects(block["citations"]):
            yield from anthropic_fault(citation, sources)


def anthropic_fault(citation, sources):
    if citation.get("type") == "web_search_result_location":
        if not any(hit.get("url") == citation.get("url") for hit in sources["web_search_result"]):
            yield "citation without its source"
        return
    title = citation.get("document_title") or citation.get("title")
    for key, kind in ANTHROPIC_INDEXES.items():
        if key in citation:
            yield from _aim(sources[kind], citation[key], "title", title)


def bedrock_citations(messages):
    """Each `citationsContent`, with the sources before it by their key."""
    sources = {"document": [], "searchResult": []}
    for block in (block for message in messages for block in objects(message.get("content"))):
        for inner in (block, *objects(fields(block.get("toolResult")).get("content"))):
            for kind in sources.keys() & inner.keys():
                sources[kind].append(fields(inner[kind]))
        if fields(block.get("citationsContent")):
            yield block["citationsContent"], sources


def bedrock_citation_faults(messages):
    for block, sources in bedrock_citations(messages):
        for citation in objects(block.get("citations")):
            yield from bedrock_fault(citation, sources)


def bedrock_fault(citation, sources):
    for location in map(fields, fields(citation.get("location")).values()):
        for key, kind in BEDROCK_INDEXES.items():
            if key in location:
                title_key = "name" if kind == "document" else "title"
                yield from _aim(sources[kind], location[key], title_key, citation.get("title"))


def _aim(sources, index, title_key, title):
    if not (isinstance(index, int) and 0 <= index < len(sources)):
        yield "citation without its source"
    elif title and sources[index].get(title_key) != title:
        yield "citation points at another source"
