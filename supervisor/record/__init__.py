"""The journal and the stored format."""
