"""Stacks in each program's own language, one file a language."""
