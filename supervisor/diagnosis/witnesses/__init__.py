"""Each witness reads one kind of evidence, and says of a thread or process whether it advanced."""
