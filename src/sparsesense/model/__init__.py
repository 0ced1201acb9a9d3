"""The fitted model of a network, and the tasks that the commands run on it."""
