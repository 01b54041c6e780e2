"""The pseudo-labeller, the edge detector and curve tracing."""
