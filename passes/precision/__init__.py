"""Passes that decide which layers may compute in 16 bits."""
