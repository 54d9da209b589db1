"""The rings in which the recorder notes a program's compute calls."""
