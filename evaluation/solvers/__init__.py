"""Solvers, which score the choices of a riddle. This package does not import Django."""
