"""Whether a change made a program slower, and which kernels account for it."""
