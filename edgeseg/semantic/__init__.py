"""The segmenter and its class schemes."""
