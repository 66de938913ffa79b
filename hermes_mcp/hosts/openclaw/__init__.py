"""OpenClaw: its logs."""
