"""`run --repeat`: how often it hangs, and in how many ways it fails."""
