"""Load files, DataFrames and xarray objects as a `Table`, with no column interpreted."""
