"""What both methods share: the training loop, victim access, devices and artefact files."""

__version__ = "0.2.0.dev0"
