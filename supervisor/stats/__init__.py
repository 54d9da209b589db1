"""Fits, rates and tests of significance."""
