"""The audit of a spectral classifier: its result, verdict and report."""
