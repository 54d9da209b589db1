"""On the PYTHONPATH of the pytest that is supervised, which may be another Python than ours."""
