"""Running a stage over a cloud of any size, chunk by chunk."""
