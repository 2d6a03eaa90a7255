"""Text victims: JAX models, Python functions and Hugging Face models."""
