"""`sweep`: which combinations pass, and how fast."""
