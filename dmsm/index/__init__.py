"""Stored vectors, and the searchable collections built on them."""
