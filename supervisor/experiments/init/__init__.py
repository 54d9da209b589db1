"""Drafts a recipe from what a program printed."""
