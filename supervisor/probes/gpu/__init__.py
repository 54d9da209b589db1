"""GPUs, read without loading a driver."""
