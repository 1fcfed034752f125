"""Runs on accelerators: as CUDA kernels, or queued on XLA."""
