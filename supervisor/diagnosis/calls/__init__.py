"""What the recorder's readings mean: which launch a program waits for, and why."""
