"""Series of runs: resuming, controls, the budget and saving."""
