"""`reduce`: the flags that cause a fault, and those that cure it."""
