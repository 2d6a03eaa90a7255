"""Experiments on natural adversarial spectra."""
