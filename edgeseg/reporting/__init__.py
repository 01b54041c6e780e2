"""Metrics, pictures and HTML reports."""
