"""Generated parts, towns and rooms, and the scanners that sample them."""
