"""Data sets: one module for each, which loads it as a panel."""
