"""Quantisation: which layers compute in int8, and on what grids. The rules in `patterns/int8` make the layers."""
