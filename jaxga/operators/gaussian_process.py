"""A Gaussian process on few points, with a length for each gene.

Its settings are the logarithms of each gene's length, of the noise and of the signal.
"""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.scipy import linalg

from jaxga.base.arithmetic import product

_JITTER = 1e-3  # of the signal's variance, which keeps float32 from failing on near copies


class Data(NamedTuple):
    """Points with the gene of each column, their targets, and which rows are in use."""

    points: Array
    genes: np.ndarray
    targets: Array
    used: Array


def usual_settings(genes: int) -> Array:
    return jnp.asarray([math.log(0.3 * math.sqrt(genes))] * genes + [math.log(0.1), 0], float)


def covariance(settings: Array, genes: np.ndarray, first: Array, second: Array) -> Array:
    """Return Matérn's, of order 5/2, between each of the first points and each of the second."""
    first, second = (points * jnp.exp(-settings[genes]) for points in (first, second))
    squares = jnp.sum(first**2, 1)[:, None] + jnp.sum(second**2, 1) - 2 * product(first, second.T)
    distances = jnp.sqrt(5 * jnp.maximum(squares, 1e-9))
    return jnp.exp(2 * settings[-1] - distances) * (1 + distances + distances**2 / 3)


def signal(settings: Array) -> Array:
    return jnp.exp(2 * settings[-1])


def noise(settings: Array) -> Array:
    return jnp.exp(2 * settings[-2]) + _JITTER * signal(settings)


def whitener(settings: Array, data: Data) -> Array:
    """Return the matrix that makes the targets independent."""
    root = jnp.linalg.cholesky(_among(settings, data))
    return jnp.nan_to_num(linalg.solve_triangular(root, jnp.eye(len(root)), lower=True)) * data.used


def refitted(settings: Array, data: Data) -> Array:
    """Return the settings after a step towards the most probable, given a prior near the usual."""
    white = whitener(settings, data)
    inverse = product(white.T, white)
    weights = product(inverse, data.targets)
    _, through_the_matrix = jax.vjp(lambda settings: _among(settings, data), settings)
    (slope,) = through_the_matrix((jnp.outer(weights, weights) - inverse) / 2)
    slope -= settings - usual_settings(len(settings) - 2)
    return settings + jnp.nan_to_num(0.3 * slope / (abs(slope) + 3))


def _among(settings: Array, data: Data) -> Array:
    matrix = covariance(settings, data.genes, data.points, data.points)
    matrix = jnp.where(data.used & data.used[:, None], matrix, 0)
    return matrix + noise(settings) * jnp.eye(len(matrix))
