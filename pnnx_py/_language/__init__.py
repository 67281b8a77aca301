"""The pattern language: its files, its syntax and what its expressions mean."""
