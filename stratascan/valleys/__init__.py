"""The default extraction: boundaries only at real valleys, and background decided locally."""
