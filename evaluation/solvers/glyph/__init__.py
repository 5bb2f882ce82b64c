"""A solver for character riddles that matches character components. See docs/glyph.md."""
