"""Spectral victims: the reference classifiers and black-box functions."""
