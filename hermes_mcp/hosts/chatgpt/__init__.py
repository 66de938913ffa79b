"""ChatGPT: its data export."""
