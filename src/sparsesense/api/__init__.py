"""The public Python interface. `sparsesense` exports each name of `functions` and `Model`."""
