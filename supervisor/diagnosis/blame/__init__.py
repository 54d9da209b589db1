"""Finds the party that the others wait for, and puts that into words."""
