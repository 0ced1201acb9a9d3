"""The success model, and a simulation of sensing by phones."""
