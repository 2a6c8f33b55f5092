"""The rewrites behind `simplify`."""
