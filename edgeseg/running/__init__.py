"""The tiling engine, batches and clusters."""
