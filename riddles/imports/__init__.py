"""The import pipeline: read files, normalize rows, merge duplicates, flag defects and store."""
