"""`history`: what many results say over time."""
