"""Compaction inside agent frameworks. Each module that is named for one needs the extra of that name."""
