"""A file per trace format."""
