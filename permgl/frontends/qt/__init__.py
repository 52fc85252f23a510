"""The Qt window, in which a user explores a model's importances."""
