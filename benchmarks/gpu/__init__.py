"""jaxga on an NVIDIA GPU: checks and timings with a card, and counts without one."""
