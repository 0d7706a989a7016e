"""A thin file per command: options in, one call to a room below, output."""
