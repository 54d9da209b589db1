"""One file for each format. None knows one kind of result from another."""
