"""Makes, checks and rewrites graphs."""
