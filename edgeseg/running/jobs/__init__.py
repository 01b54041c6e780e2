"""What each command does to a cloud."""
