"""`order`: the earlier test that breaks another."""
