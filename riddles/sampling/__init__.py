"""Split assignment and distractor sampling. This package imports no Django."""
