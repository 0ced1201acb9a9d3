"""The two reproduced papers. The default `fill` and `forecast` do not import this package."""
