"""The process that owns one run: its terminals, its tree and its clocks."""
