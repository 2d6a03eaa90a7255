"""The chunked training loop, sweeps, devices, compiler options and checkpoints."""
