"""Evaluators, which compute a model's predictions for shuffled rows. `choose` picks one."""
