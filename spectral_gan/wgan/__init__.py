"""The re-weighted WGAN-GP as pure functions: training examples, weights, losses and the step."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
