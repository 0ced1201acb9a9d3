"""Equations 2 to 5, with the neighbour search and the regressions that they require."""
