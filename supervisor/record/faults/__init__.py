"""A faulty run's signature: derived from its record alone, so that old results get one too."""
