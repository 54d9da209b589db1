"""Decides what a run is doing. No I/O and no clock: time arrives inside the evidence."""
