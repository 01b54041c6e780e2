"""Simulated sensors, which turn a generated place into points."""
