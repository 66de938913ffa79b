"""Gemini CLI: its logs."""
