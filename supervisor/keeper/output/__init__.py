"""The program's output: relayed, read and stored."""
