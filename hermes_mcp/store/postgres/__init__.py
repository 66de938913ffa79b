"""The store in PostgreSQL, which replicas on many machines can share."""
