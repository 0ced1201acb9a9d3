"""Select the stations to read next, to close, or to add."""
