"""Maps from classified points: terrain, surface and canopy models, contours and outlines."""
