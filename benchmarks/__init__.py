"""Each module prints tables of the docs: `DMSM_DATA=... python -m benchmarks.NAME`."""
