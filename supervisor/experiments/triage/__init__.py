"""`triage`: everything that a maintainer would ask for."""
