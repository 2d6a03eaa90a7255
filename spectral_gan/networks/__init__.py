"""The generator and critic networks, and their layers."""
