"""The functions that rules can call."""
