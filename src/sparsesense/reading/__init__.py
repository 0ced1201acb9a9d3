"""Read users' files and DataFrames into a `Record`, or into a batch that updates one.

`sources` turns bytes into a `Table`. `schema` infers how to read that table, `parsing` converts
its cells, and `assembly` puts the readings on a time grid. `reader` runs all four stages, and
`updates` applies a stored `Schema` in place of inferring one.
"""
