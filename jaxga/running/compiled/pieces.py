"""The pieces of a search that are compiled, as functions of arrays for one run."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax.tree_util import Partial

from jaxga.base import random
from jaxga.running.recorder import MOST_ROWS
from jaxga.running.search import Search
from jaxga.running.transfer import with_keys, without_keys


class Piece(NamedTuple):
    """A method of `Search`, and the shapes of its arguments between `self` and the last.

    All runs share the search and those arguments. The last is each run's own.
    """

    method: Callable[..., Any]
    shared: tuple[Any, ...] = ()

    def for_one_run(self, common: tuple[Search, tuple[Any, ...]], own: Any) -> Any:
        """Call the method, with keys as plain words in all that goes in and comes out."""
        (search, shared), own = with_keys((common, own))
        return without_keys(self.method(traced_afresh(search), *shared, own))


def integers(*shape: int) -> jax.ShapeDtypeStruct:
    return jax.ShapeDtypeStruct(shape, jnp.int32)


def start() -> Piece:
    return Piece(Search.start, (jax.eval_shape(lambda: without_keys(random.as_key(0))),))


ADVANCE, FINISH = Piece(Search.advance, (integers(MOST_ROWS), integers())), Piece(Search.finish)


STEP = Piece(lambda search, state: search.ga.advance(state, search.task))
ROW = Piece(lambda search, state: jnp.stack(jax.tree.leaves(search.row(state))))


def traced_afresh(search: Search) -> Search:
    """Return the search with a function that JAX has never seen, so that it reuses no old trace."""
    fresh = Partial(lambda function, *given: function(*given), search.task.function)
    return search.replace(task=search.task.replace(function=fresh))


def shapes_of(search: Search) -> Search:
    """Return the search with shapes in place of its arrays and numbers."""
    return jax.tree.map(
        lambda t: jax.ShapeDtypeStruct(t.shape, t.dtype, weak_type=t.weak_type),
        jax.tree.map(jax.typeof, without_keys(search)),
    )
