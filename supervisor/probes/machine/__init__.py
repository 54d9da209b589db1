"""The machine, its software and its kernel log."""
