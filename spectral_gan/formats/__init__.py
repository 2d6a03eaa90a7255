"""Reads hyperspectral images, libraries and tables with their labels, and exports spectra."""

from spectral_gan.formats.dfc2018 import read_dfc2018
from spectral_gan.formats.export import export_spectra
from spectral_gan.formats.reading import read_scene, read_spectra

__all__ = ["export_spectra", "read_dfc2018", "read_scene", "read_spectra"]
