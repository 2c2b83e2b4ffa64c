"""Files in, records out: one reader for each kind of data, shared by every command."""
