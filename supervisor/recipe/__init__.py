"""Loads, checks and renders recipes, and reads phases and metrics from output."""
