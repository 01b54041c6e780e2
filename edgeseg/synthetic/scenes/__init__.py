"""Generated places whose classes are known."""
