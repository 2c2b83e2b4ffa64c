"""Training: `run.train(config.compose([...]))`, or `python -m dmsm.train`."""
