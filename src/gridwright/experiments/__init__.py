"""Measurements that answer one question, with no search."""
