"""Tables, models and the demo: everything that becomes a `Problem`."""
