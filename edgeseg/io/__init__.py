"""File formats: chunked reading, and writing that adds fields to the input."""
