"""The steps of tuning: baseline, screening, search, confirmation and the journal."""
