"""Tunes the launch sizes of an unmodified program."""
