"""The readings that a model holds, and the types that describe them."""
