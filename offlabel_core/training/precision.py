"""Matrix products in one of `settings.PRECISIONS`. Sums, sampling and parameters stay float32."""

import contextlib

import jax
import jax.numpy as jnp


def matmul(left: jax.Array, right: jax.Array, precision: str = "float32") -> jax.Array:
    """Returns `left @ right` in `precision`, accumulated and returned in float32."""
    return jnp.matmul(
        round_operand(left, precision),
        round_operand(right, precision),
        precision=get_dot_precision(precision),
        preferred_element_type=jnp.float32,
    )


def round_operand(operand: jax.Array, precision: str) -> jax.Array:
    """Returns `operand` in the dtype that a product in `precision` reads."""
    return operand.astype(jnp.bfloat16 if precision == "bfloat16" else jnp.float32)


def get_dot_precision(precision: str) -> str | None:
    """Returns JAX's `precision` argument. None is TensorFloat-32 on a GPU and bfloat16 on a TPU."""
    return "highest" if precision == "float32" else None


def use_precision(precision: str) -> contextlib.AbstractContextManager:
    """Returns a context in which "float32" also holds for Flax layers and for users' models."""
    dot_precision = get_dot_precision(precision)
    return (
        jax.default_matmul_precision(dot_precision) if dot_precision else contextlib.nullcontext()
    )
