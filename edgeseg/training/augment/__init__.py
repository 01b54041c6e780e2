"""Changes to training windows that stand in for the data that is missing."""
