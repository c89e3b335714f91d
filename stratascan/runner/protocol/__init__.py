"""From a protocol file to its checked cells and their cache keys."""
