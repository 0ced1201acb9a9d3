"""Methods that fill the gaps of a panel."""
