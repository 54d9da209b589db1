"""The geometry of the pictures."""
