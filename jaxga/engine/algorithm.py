"""What callers see of an algorithm: init, ask, tell, step and run."""

from abc import ABC, abstractmethod
from functools import partial
from typing import TYPE_CHECKING, Any

import jax
from jax import Array, lax

from jaxga import objectives
from jaxga.base import checks, random, rows
from jaxga.base.pytree import Pytree
from jaxga.members import diversity
from jaxga.members.population import Population
from jaxga.members.scores import Scores
from jaxga.objectives import Objective, Task
from jaxga.spaces import Genomes

Info = dict[str, Array]


class Algorithm(Pytree, ABC):
    """A `GA`, or `Islands` of one. It always minimises, and its methods are pure."""

    if TYPE_CHECKING:

        @property
        def space(self) -> Any: ...
        @property
        def population_size(self) -> int: ...
        @property
        def offspring(self) -> int: ...

    @property
    def islands(self) -> int:
        """How many populations evolve apart, and so can be on different devices."""
        return 1

    def init(self, key: Any, objective: Objective | Task | None = None, initial: Any = None) -> Any:
        """Start a run from a seed or a JAX key, and return its state.

        With an objective, the first population is evaluated. Without one, it is the first `ask`.
        `initial` holds solutions that take the first places in it.
        """
        state = self.start(random.as_key(key), self.encode_initial(initial))
        return state if objective is None else self.evaluate(state, objectives.as_task(objective))

    @jax.jit
    def ask(self, state: Any) -> tuple[Any, Any]:
        """Return the next solutions to evaluate, and the state to `tell` their values to."""
        if state.population is not None:
            state = self.vary(state)
        return self.space.decode(state.asked.genomes), state

    def tell(self, state: Any, values: Any, violations: Any = None) -> tuple[Any, Info]:
        """Finish a generation with the values of the solutions last asked for.

        `violations` holds a number or a row for each solution, feasible where it is at most 0.
        """
        asked, population = state.asked, state.population
        if asked is None:
            raise ValueError("no solutions wait for values: tell takes the state that ask returned")
        if population is not None and (violations is None) != (
            population.scores.violations is None
        ):
            raise ValueError("violations must be given to every tell of a run, or to none")
        state = self.admit(state, objectives.as_scores(values, violations, len(asked)))
        return state, self.info(state)

    def step(self, state: Any, objective: Objective | Task) -> tuple[Any, Info]:
        """Run one generation: ask, evaluate, tell."""
        return self._step(state, objectives.as_task(objective))

    def run(self, state: Any, objective: Objective, generations: int) -> tuple[Any, Info]:
        """Run `generations` steps in one scan. Each entry of the info gains a leading axis."""
        generations = checks.whole("generations", generations, 0)
        return self._run(state, objectives.as_task(objective), generations)

    def best(self, state: Any) -> tuple[Any, Array]:
        """Return the best solution ever evaluated, and its value."""
        best = state.evaluated()[1].best
        return rows.take(self.space.decode(best.genomes), 0), best.values[0]

    @jax.jit
    def diversity(self, state: Any) -> Array:
        """Return the population's spread: 0 for clones, about 100 for random members."""
        return diversity.measure(self.space, state.evaluated()[0].genomes)

    @jax.jit
    def info(self, state: Any) -> Info:
        """Return the best value so far, the population's mean, and the variation's report."""
        population, record = state.evaluated()
        return {"best": record.best.values[0], "mean": population.scores.mean, **self.report(state)}

    def encode_initial(self, initial: Any) -> Genomes | None:
        """Return the genomes of the solutions to start from, or say what is wrong with them."""
        if initial is None:
            return None
        try:
            genomes = self.space.encode(initial)
        except (TypeError, ValueError) as error:
            raise type(error)(f"initial: {error}") from None
        if rows.count(genomes) > self.population_size:
            raise ValueError(
                f"initial must hold at most population_size ({self.population_size}) solutions; "
                f"got {rows.count(genomes)}"
            )
        return genomes

    @jax.jit
    def start(self, key: Array, initial: Genomes | None) -> Any:
        """Like `init` with no objective, but from genomes."""
        key, sample_key = random.split(key, 2)
        genomes = self.space.sample(sample_key, self.population_size)
        if initial is not None:
            genomes = rows.join(initial, rows.take(genomes, slice(rows.count(initial), None)))
        return self.found(key, genomes)

    @abstractmethod
    def found(self, key: Array, genomes: Genomes) -> Any:
        """Return the state in which this first population waits for its values."""

    @abstractmethod
    def vary(self, state: Any) -> Any:
        """Like `ask`, but leaves the children as genomes in `state.asked`."""

    @abstractmethod
    def admit(self, state: Any, scores: Scores) -> Any:
        """Like `tell`, with scores that need no checks."""

    @abstractmethod
    def evaluate(self, state: Any, task: Task) -> Any:
        """Like `tell`, with the values that the task gives."""

    @abstractmethod
    def advance(self, state: Any, task: Task) -> Any:
        """Like `step`, with no info."""

    @abstractmethod
    def report(self, state: Any) -> Info:
        """Return what the variation reports."""

    @abstractmethod
    def shortlist(self, state: Any) -> list[Population]:
        """Return the population, then any members kept aside, as candidates for the answer."""

    @abstractmethod
    def evaluations_by(self, generation: Any, task: Task) -> Any:
        """Return the evaluations that a run has made by the end of a generation, or of several."""

    @jax.jit
    def _step(self, state: Any, task: Task) -> tuple[Any, Info]:
        state.evaluated()
        state = self.advance(state, task)
        return state, self.info(state)

    @partial(jax.jit, static_argnames="generations")
    def _run(self, state: Any, task: Task, generations: int) -> tuple[Any, Info]:
        state.evaluated()
        start = state.settled(timed=task.every is not None)
        return lax.scan(lambda state, _: self._step(state, task), start, length=generations)
