"""Has a kernel make small copies to the host, in place of the copy engine."""
