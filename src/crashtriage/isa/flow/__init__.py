"""The paths through one function, and the values that travel along them."""
