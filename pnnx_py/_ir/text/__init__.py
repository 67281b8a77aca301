"""pnnx's text form of a graph."""
