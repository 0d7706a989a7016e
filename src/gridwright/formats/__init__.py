"""Reading and writing what users keep: studies, plans and parameter tables."""
