"""Gradient steps on some children, for objectives that JAX can differentiate."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxga.base import checks, rows
from jaxga.base.pytree import static
from jaxga.members.population import Children, Population
from jaxga.members.scores import Scores
from jaxga.operators.variation import Evaluate, Wrapper
from jaxga.spaces import Real, Space, coordinates


class Refine(Wrapper):
    """Improves some children of another variation with an optax optimiser.

    The first of them is a copy of the best member. Each becomes the best point on its path, which
    stays inside the bounds. Where it is infeasible, it descends the violation. Every step counts
    as one evaluation.

    Attributes:
        variation: Makes the children.
        optimizer: Any optax optimiser that makes no evaluations of its own, as a line search does.
            It starts afresh for each child.
        steps: The gradient steps for each refined child.
        children: How many children of each generation are refined.
    """

    suits = (Real,)
    optimizer: Any = static()
    steps: int = static(default=20)
    children: int = static(default=2)

    def __post_init__(self) -> None:
        super().__post_init__()
        self._settle(
            steps=checks.whole("Refine: steps", self.steps, 2),
            children=checks.whole("Refine: children", self.children, 1),
        )
        if not (hasattr(self.optimizer, "init") and hasattr(self.optimizer, "update")):
            raise TypeError(
                "Refine: optimizer must be an optax optimiser, such as optax.adam(0.01); "
                f"got {self.optimizer!r}"
            )
        try:
            jax.eval_shape(lambda x: self._update(x, self.optimizer.init(x), x, x[0]), jnp.ones(2))
        except TypeError as error:
            raise TypeError(
                "Refine: optimizer must need no more than a value and a gradient, so that its "
                "evaluations can be counted. For L-BFGS, use optax.lbfgs(linesearch=None)"
            ) from error

    def check(self, space: Space, population_size: int, offspring: int) -> None:
        if self.children > offspring:
            raise ValueError(
                f"Refine: children must be at most offspring ({offspring}); got {self.children}"
            )
        super().check(space, population_size, offspring)

    @property
    def evaluations(self) -> int:
        return self.variation.evaluations + self.steps * self.children

    def improve(
        self, space: Space, population: Population, children: Children, evaluate: Evaluate
    ) -> Children:
        children = self.variation.improve(space, population, children, evaluate)
        points, leader = coordinates.joined(children.genomes), jnp.argmin(population.scores.order)
        stays = True if children.retired is None else ~children.retired[leader]
        first = jnp.where(stays, coordinates.joined(population.genomes)[leader], points[0])
        parent = jnp.where(stays, leader.astype(jnp.int32), children.parent[0])
        refined = self._descend(space, evaluate, points[: self.children].at[0].set(first))
        return children.replace(
            genomes=coordinates.parted(space, points.at[: self.children].set(refined)),
            parent=children.parent.at[0].set(parent),
        )

    def _descend(self, space: Space, evaluate: Evaluate, start: Array) -> Array:
        box = coordinates.box(space)

        def loss(points: Array, turn: Array) -> tuple[Array, tuple[Array, Scores]]:
            scores = evaluate(turn, coordinates.parted(space, points))
            losses = scores.values
            if scores.violations is not None:
                losses = jnp.where(scores.feasible, losses, scores.violations)
            return losses.sum(), (losses, scores)

        def step(carry: Any, turn: Array) -> tuple[Any, None]:
            points, state, best, best_scores = carry
            gradient, (losses, scores) = jax.grad(loss, has_aux=True)(points, turn)
            better = scores.lead_over(best_scores) > 0
            best, best_scores = rows.where(better, (points, scores), (best, best_scores))
            gradient = jnp.where(jnp.isfinite(gradient), gradient, 0)
            updates, state = jax.vmap(self._update)(gradient, state, points, losses)
            return (box.confine(points + updates), state, best, best_scores), None

        unknown = jax.tree.map(
            lambda _: jnp.full_like(start[:, 0], jnp.nan), jax.eval_shape(loss, start, 0)[1][1]
        )
        carry = start, jax.vmap(self.optimizer.init)(start), start, unknown
        return lax.scan(step, carry, jnp.arange(self.steps, dtype=jnp.int32))[0][2]

    def _update(self, gradient: Array, state: Any, point: Array, value: Array) -> Any:
        import optax  # here, because it takes longer to import than all of jaxga

        optimizer = optax.with_extra_args_support(self.optimizer)
        return optimizer.update(gradient, state, point, value=value, grad=gradient)
