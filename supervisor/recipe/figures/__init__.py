"""Finds the figures in a program's output, and what they are worth."""
