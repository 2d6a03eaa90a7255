"""Natural adversarial spectra from a re-weighted WGAN-GP."""
