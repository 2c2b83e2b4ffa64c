"""Inference: the torch towers, exported once and run without torch."""
