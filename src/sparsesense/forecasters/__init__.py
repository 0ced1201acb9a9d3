"""Methods that forecast every station from the readings so far."""
