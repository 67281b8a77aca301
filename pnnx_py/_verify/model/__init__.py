"""Comparing converted files with their model."""
