"""Readers that parse each supported file format into tables of rows."""
