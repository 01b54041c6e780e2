"""What is made from results: drawings and reports."""
