"""Extraction of riddles from plain text, tables and web pages, for imports and the crawler."""
