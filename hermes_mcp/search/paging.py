"""A long text, a page at a time."""

from hermes_mcp.errors import InputError


def cut_page(text: str, offset: int, size: int, tool: str) -> str:
    if offset and offset >= len(text):
        raise InputError(f"`offset` is {offset:,}, but the text has only {len(text):,} characters.")
    end = offset + size
    if end >= len(text):
        return text[offset:]
    how = f"To read on, call {tool} again with offset={end}."
    return f"{text[offset:end]}\n[Cut at {end:,} of {len(text):,} characters. {how}]"
