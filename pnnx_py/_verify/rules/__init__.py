"""Checking rules against their own examples."""
