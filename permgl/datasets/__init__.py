"""The data and fitted models of the built-in demos."""
