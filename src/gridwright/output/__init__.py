"""What people read: terminal text, tables and the HTML report."""
