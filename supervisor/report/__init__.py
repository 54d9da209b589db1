"""Turns a stored result into HTML, Markdown or JUnit XML."""
