"""Build a `Record` or an `UpdateBatch` from parsed rows."""
