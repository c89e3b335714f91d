"""The default extraction: space -> cloud -> merging -> choice -> membership -> labeller."""
