"""Stacks, symbols and core files."""
