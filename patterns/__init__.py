"""The built-in rules: `.pnnxir` files, by stage and topic."""
