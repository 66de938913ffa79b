"""Files that `install` copies into the host. They run there, and nothing in this package imports them."""
