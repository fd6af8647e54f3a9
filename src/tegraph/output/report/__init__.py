"""Results for people to read: as text, and as a self-contained web page."""
