"""Passes that wire layers up as ncnn demands."""
