"""Backups: zip archives of the site's rows as a SQLite database, from either database backend."""
