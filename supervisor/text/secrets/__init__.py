"""Tells credentials from settings, and finds them in text."""
