"""Convert the cells of a table to timestamps, numbers, station names and coordinates."""
