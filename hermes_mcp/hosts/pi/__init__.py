"""Pi: its logs."""
