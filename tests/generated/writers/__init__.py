"""Seeded writers of valid conversations, which between them use every type that a request may hold."""

from tests.generated.writers.anthropic import AnthropicWriter
from tests.generated.writers.bedrock import BedrockWriter
from tests.generated.writers.chat import ChatWriter
from tests.generated.writers.gemini import GeminiWriter
from tests.generated.writers.responses import ResponsesWriter

WRITERS = {
    writer.format: writer
    for writer in (ChatWriter, AnthropicWriter, ResponsesWriter, GeminiWriter, BedrockWriter)
}


def generate(format, seed):
    return WRITERS[format](seed).write()
