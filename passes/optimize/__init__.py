"""Passes on core operators, in the model's shapes."""
