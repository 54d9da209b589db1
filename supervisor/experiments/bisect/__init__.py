"""`bisect`: the count, size or version at which a fault starts."""
