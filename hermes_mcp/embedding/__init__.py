"""The local model that turns a text into a vector, which needs the extra `semantic`."""
