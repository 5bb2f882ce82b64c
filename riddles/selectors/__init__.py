"""Read-only queries of riddles."""
