"""Fill gaps, and select the imputer by validation."""
