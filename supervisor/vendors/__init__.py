"""What is known of runtimes and drivers, as tables."""
