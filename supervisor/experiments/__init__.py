"""The Python API. A feature's folder holds its pure strategy, its wording and its API function."""
