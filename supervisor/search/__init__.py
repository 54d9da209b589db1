"""Pure strategies over one trial function."""
