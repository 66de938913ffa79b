"""OpenClaw: its context engine."""
