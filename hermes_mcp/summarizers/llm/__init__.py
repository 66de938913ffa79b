"""The narrative written by a model. No SDK is imported until a request is made."""

from hermes_mcp.settings import SummarizerSettings
from hermes_mcp.summarizers.base import Summarizer
from hermes_mcp.summarizers.llm.endpoint import choose_endpoint
from hermes_mcp.summarizers.llm.summarizer import ModelSummarizer


def create_summarizer(settings: SummarizerSettings) -> Summarizer | None:
    """Create the configured model's summarizer, or return None if extraction alone is set."""
    endpoint = choose_endpoint(settings)
    return None if endpoint is None else ModelSummarizer(endpoint, settings)


async def check_summarizer(settings: SummarizerSettings) -> str:
    """Say what is in use. A model is sent one tiny request, and `SummarizerError` says what to mend."""
    endpoint = choose_endpoint(settings)
    if endpoint is None:
        hint = (
            " For a model, set ANTHROPIC_API_KEY or summarizer.provider."
            if settings.provider == "auto"
            else ""
        )
        return f"extractive: the server calls no model, though a plugin may lend its host's.{hint}"
    await ModelSummarizer(endpoint, settings).ping()
    key = f"the key in {endpoint.key_variable}" if endpoint.key else "no key"
    return f"{endpoint.provider}: {endpoint} answered, with {key}."
