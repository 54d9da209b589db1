"""Reading and writing text: terminal codes, patterns, units and secrets."""
