"""What the engine and the operators may ask of a kind of genome."""

from abc import ABC, abstractmethod
from typing import Any

from jax import Array
from jax.typing import ArrayLike

from jaxga.base import checks
from jaxga.base.pytree import Pytree


class Space(Pytree, ABC):
    """One kind of genome. A *genome* is what is stored; a *solution* is what the objective sees.

    Every method takes and returns batches, with one member to a row.
    """

    @property
    @abstractmethod
    def genes(self) -> int:
        """The number of genes in one genome."""

    @abstractmethod
    def sample(self, key: Array, count: int) -> Array:
        """Return uniformly random genomes. Row j does not depend on `count`."""

    @abstractmethod
    def encode(self, solutions: Any) -> Array:
        """Return the genomes of one solution or a batch; raise if any is outside the space."""

    @abstractmethod
    def decode(self, genomes: Array) -> Any:
        """Return the solutions that the genomes stand for."""

    @abstractmethod
    def confine(self, genomes: Array) -> Array:
        """Return the nearest valid genomes."""

    @abstractmethod
    def mix(self, mask: Array, first: Array, second: Array) -> Array:
        """Take the genes that the packed `mask` sets from `second`, others from `first`."""

    @abstractmethod
    def resample(self, key: Array, genomes: Array, rate: ArrayLike) -> Array:
        """Draw each gene afresh with chance `rate`: one number, or one for each row."""

    @abstractmethod
    def nudge(self, key: Array, genomes: Array, reach: ArrayLike) -> Array:
        """Make one smallest move at random; where there is no smallest, one of about `reach`."""

    @abstractmethod
    def distance(self, first: Array, second: Array) -> Array:
        """Return the distances between genomes, broadcasting over leading axes."""

    @abstractmethod
    def spread(self, genomes: Array, weights: Array) -> Array:
        """Return the genes' mean standard deviation, scaled so that random genomes score 1.

        `weights` has one entry for each member and sums to 1.
        """

    @abstractmethod
    def coefficient_of_variation(self, genomes: Array, weights: Array) -> Array:
        """Return the genes' mean of standard deviation over mean, on a scale from 0 to 1."""


def as_batch(solutions: Any, shape: tuple[int, ...]) -> Any:
    """Return one numeric solution of that shape, or several, with a leading axis."""
    batch = checks.numbers("solutions", solutions)
    if batch.shape == shape:
        return batch[None]
    if batch.ndim == 0 or batch.shape[1:] != shape:
        raise ValueError(
            f"solutions must have shape {shape}, alone or along a leading axis; "
            f"got an array of shape {batch.shape}"
        )
    return batch
