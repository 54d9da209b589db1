"""What each kind of result shows, in every format."""
