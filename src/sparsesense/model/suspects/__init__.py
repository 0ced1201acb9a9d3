"""Suspect readings: which they are, how results allow for them, and the tables of `check`."""
