"""Hydra's config groups for `python -m dmsm.train`."""
