"""Reading tables and models from files, and writing files."""
