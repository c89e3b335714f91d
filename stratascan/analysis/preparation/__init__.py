"""From tables to the array that is clustered: which columns, and how each is transformed."""
