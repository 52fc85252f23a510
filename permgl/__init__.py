"""See which features a model relies on, by watching it break."""
