"""Time and memory of every command, page and endpoint, by collection size and database."""
