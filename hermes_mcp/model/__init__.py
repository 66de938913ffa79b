"""The immutable types that everything else works on. Their field names and defaults are stored formats."""
