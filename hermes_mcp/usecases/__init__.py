"""The steps of each use case, between the pure functions and the store. `Compactor` is their door."""
