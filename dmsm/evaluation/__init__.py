"""Running the metrics over users' files and models."""
