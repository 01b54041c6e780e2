"""The default networks' layers as kernels, which predict on the CPU without torch."""
