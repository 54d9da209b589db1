"""The test runners whose tests can be cases."""
