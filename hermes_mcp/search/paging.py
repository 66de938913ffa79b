"""A long text, a page at a time."""

from hermes_mcp.errors import InputError


def cut_page(text: str, offset: int, size: int, tool: str) -> str:
    return finish_page(text[offset : offset + size], offset, len(text), tool)


def finish_page(page: str, offset: int, whole_length: int, tool: str) -> str:
    """Add how to read on to the page at `offset`, unless it is the last."""
    if offset and offset >= whole_length:
        raise InputError(f"`offset` is {offset:,}, but the text has only {whole_length:,} characters.")
    end = offset + len(page)
    if end >= whole_length:
        return page
    how = f"To read on, call {tool} again with offset={end}."
    return f"{page}\n[Cut at {end:,} of {whole_length:,} characters. {how}]"
