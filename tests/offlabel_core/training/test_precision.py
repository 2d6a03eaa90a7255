import jax.numpy as jnp

from offlabel_core.training.precision import matmul


def test_matmul_in_bfloat16_accumulates_in_float32():
    ones = jnp.ones(1001)  # bfloat16 cannot hold 1001, or 1 + 2**-10
    assert matmul(ones * (1 + 2**-10), ones, "bfloat16") == 1001
