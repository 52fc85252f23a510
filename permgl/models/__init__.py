"""One adapter for each model library. Nothing outside this package names one."""
