"""What remains of a run (rows, swaps and predictions), and the questions that it can be asked."""
