"""Data sets, losses, and one training loop for every task."""
