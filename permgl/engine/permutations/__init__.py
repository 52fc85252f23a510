"""Which row takes its value from which, in every trial."""
