"""`suite`: many cases, and one verdict."""
