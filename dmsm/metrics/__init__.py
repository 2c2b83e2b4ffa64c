"""Scores as pure functions of arrays and strings."""
