"""Neighbours, moments, voxels and heights: arrays in, arrays out."""
