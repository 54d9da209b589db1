"""The Python API: runs, trials, budgets and resuming."""
