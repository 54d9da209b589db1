"""`compare`: whether it got slower or flakier, and what changed underneath."""
