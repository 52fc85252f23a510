"""What a run keeps of its trials. Each collector declares what it needs and owns its output."""
