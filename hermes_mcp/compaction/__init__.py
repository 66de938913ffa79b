"""Pure functions: what to keep, what to prune, and what the summary says. No I/O."""
