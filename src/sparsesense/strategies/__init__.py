"""Methods that select the stations to read next."""
