"""Runs a target under a keeper, follows its journal and publishes its result."""
