"""Adversarial reprogramming of text classifiers (Neekhara et al. 2019)."""

import lazy_loader

# Names load on first use, so that reading the settings does not import JAX.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
