"""Sharp edges and point classes for 3D scans."""

__version__ = "0.1.0"
