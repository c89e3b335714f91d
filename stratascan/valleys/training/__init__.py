"""Fitting the rules of the default on generated problems: `make train`."""
