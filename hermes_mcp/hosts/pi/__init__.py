"""Pi: its logs and its plugin."""
