"""The `.pnnxir` language and the rewriter that applies it."""
