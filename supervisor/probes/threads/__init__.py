"""What each thread waits for, from procfs alone."""
