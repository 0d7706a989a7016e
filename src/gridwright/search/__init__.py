"""Spaces and strategies. Nothing here knows of GPUs, files or processes."""
