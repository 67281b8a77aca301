"""The stock layers that rules lower to. Shapes are in NumPy's order. Importing a module registers its layers."""

from . import arithmetic, indexing, linear, movement, norm, recurrent, resample, spare, window

__all__ = ["arithmetic", "indexing", "linear", "movement", "norm", "recurrent", "resample", "spare", "window"]
