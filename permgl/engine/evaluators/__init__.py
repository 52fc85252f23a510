"""Ways to get the predictions of a model on shuffled rows."""
