"""Reading `.pnnx.param` and `.pnnx.bin` files."""
