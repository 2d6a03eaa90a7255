"""Measures of generated spectra, and the reference classifier that validates them."""
