"""Turns a stored result into HTML, Markdown, JUnit XML or CSV."""
