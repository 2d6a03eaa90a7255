"""The software versions and devices that a result records."""

import importlib.metadata
import platform

import jax

from offlabel_core import __version__


def get_versions() -> dict[str, str]:
    """Returns the versions of Python, offlabel and the numerical libraries, and the devices."""
    packages = ("jax", "jaxlib", "flax", "optax", "numpy")
    return {
        "python": platform.python_version(),
        "offlabel": __version__,  # a checkout that is not installed has no package metadata
        **{package: importlib.metadata.version(package) for package in packages},
        "devices": f"{jax.device_count()} x {jax.devices()[0].device_kind}",
    }
