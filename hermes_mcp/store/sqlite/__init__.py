"""The store in one SQLite file, which many processes may share. All SQL is in this package."""
