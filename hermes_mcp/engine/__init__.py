"""Compaction and pruning, as the stages load, plan, summarize, finish and commit."""
