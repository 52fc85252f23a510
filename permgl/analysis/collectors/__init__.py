"""Collectors, each of which computes one result from shuffled predictions, batch by batch."""
