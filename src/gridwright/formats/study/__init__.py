"""A study: the knobs of a program, its workloads, and how to measure and check it."""
