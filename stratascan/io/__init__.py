"""From the bytes of a file to a table, and back. One module for each format."""
