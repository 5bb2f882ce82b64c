"""Annotation speed of Riddlesmith, Label Studio and Potato."""
