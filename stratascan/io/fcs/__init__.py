"""Flow Cytometry Standard files, versions 2.0 to 3.2."""
