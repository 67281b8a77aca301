"""Sizes that a model leaves open, and what its operators assume of them."""
