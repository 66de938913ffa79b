"""Files that `install` copies into a host. They run there, and nothing in this package imports them."""
