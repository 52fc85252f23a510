"""Evaluators, which give a model's responses to shuffled rows. `choose` picks one for a run."""
