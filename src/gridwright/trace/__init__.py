"""One columnar model of a recording, whichever tool made it."""
