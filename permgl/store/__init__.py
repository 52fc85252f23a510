"""Python values in a zip of JSON and .npy files. Reading one never runs code from it."""
