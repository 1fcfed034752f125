"""The engine: a generation is a pure function from one state to the next."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxga import diversity, objectives
from jaxga.base import checks, random, rows
from jaxga.base.fusion import materialize, when
from jaxga.base.pytree import Pytree, static
from jaxga.objectives import Objective, Task
from jaxga.operators.operator import (
    Operator,
    checked_indices,
    follow_schedules,
    in_role,
    made_valid,
)
from jaxga.operators.survival import ReplaceWorst
from jaxga.operators.variation import Breed, Evaluate, Variation, checked_variation
from jaxga.population import Children
from jaxga.scores import Scores
from jaxga.spaces import Genomes, as_space
from jaxga.state import Clock, Record, State

Info = dict[str, Array]

# Each use of a state's key takes its own number from it; 0 and 1 go to the next state and to `ask`.
SURVIVAL, UNIQUENESS, EVALUATION, REEVALUATION, FINALISTS, IMPROVEMENT = range(2, 8)


class GA(Pytree):
    """A genetic algorithm, as a value. It always minimises.

    Each generation varies the population into `offspring` children, lets `uniqueness` move them
    apart, evaluates them, and lets `survival` choose the next population. `offspring=1` is steady
    state; the default, one fewer than the population, is generational with one elite.

    >>> import jaxga
    >>> ga = GA(jaxga.Real(-1, 1, shape=3), population_size=20)
    >>> state = ga.init(jax.random.key(0), jnp.linalg.norm)
    >>> state, infos = ga.run(state, jnp.linalg.norm, 100)
    >>> solution, value = ga.best(state)
    >>> bool(value < 0.1), infos["best"].shape
    (True, (100,))
    """

    space: Any
    population_size: int = static(default=100)
    offspring: Any = static(default=None)
    variation: Variation = Breed()
    uniqueness: Any = None
    survival: Any = ReplaceWorst()

    def __post_init__(self) -> None:
        self._settle(space=as_space(self.space))
        checked_variation("GA", self.variation)
        size = checks.whole("GA: population_size", self.population_size, 2)
        offspring = size - 1 if self.offspring is None else self.offspring
        self._settle(
            population_size=size,
            offspring=checks.whole("GA: offspring", offspring, 1),
            survival=in_role("survival", self.survival),
        )
        repairs = isinstance(self.uniqueness, Operator) and self.uniqueness.role == "uniqueness"
        if not (repairs or self.uniqueness is None):
            raise TypeError(
                f"GA: uniqueness must be a jaxga.Uniqueness(...) or None; got {self.uniqueness!r}"
            )
        for operator in (self.variation, self.uniqueness, self.survival):
            if isinstance(operator, Operator):
                operator.check(self.space, size, self.offspring)

    def init(
        self, key: Any, objective: Objective | Task | None = None, initial: Any = None
    ) -> State:
        """Start a run from a seed or a JAX key.

        With an objective, the first population is evaluated. Without one, it is the first `ask`.
        `initial` holds solutions that take the first places in it.
        """
        state = self.start(random.as_key(key), self.encode_initial(initial))
        return state if objective is None else self.evaluate(state, objectives.as_task(objective))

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
    def ask(self, state: State) -> tuple[Any, State]:
        """Return the next solutions to evaluate, and the state to `tell` their values to."""
        if state.population is not None:
            state = self.vary(state)
        assert state.asked is not None
        return self.space.decode(state.asked.genomes), state

    def tell(self, state: State, values: Any, violations: Any = None) -> tuple[State, Info]:
        """Finish a generation with the values of the solutions last asked for.

        `violations` holds a number or a row for each solution, feasible where it is at most 0.
        """
        if state.asked is None:
            raise ValueError("no solutions wait for values: tell takes the state that ask returned")
        if state.population is not None and (violations is None) != (
            state.population.scores.violations is None
        ):
            raise ValueError("violations must be given to every tell of a run, or to none")
        state = self._admit(state, objectives.as_scores(values, violations, len(state.asked)))
        return state, self.info(state)

    def step(self, state: State, objective: Objective | Task) -> tuple[State, Info]:
        """Run one generation: ask, evaluate, tell."""
        return self._step(state, objectives.as_task(objective))

    def run(self, state: State, objective: Objective, generations: int) -> tuple[State, Info]:
        """Run `generations` steps in one scan. Each entry of the info gains a leading axis."""
        generations = checks.whole("generations", generations, 0)
        return self._run(state, objectives.as_task(objective), generations)

    def best(self, state: State) -> tuple[Any, Array]:
        """Return the best solution ever evaluated, and its value."""
        best = state.evaluated()[1].best
        return rows.take(self.space.decode(best.genomes), 0), best.values[0]

    @jax.jit
    def diversity(self, state: State) -> Array:
        """Return the population's spread: 0 for clones, about 100 for random members."""
        return diversity.measure(self.space, state.evaluated()[0].genomes)

    @jax.jit
    def info(self, state: State) -> Info:
        """Return the best value so far, the population's mean, and the variation's report."""
        population, record = state.evaluated()
        report = self.variation.report(state.memory)
        return {"best": record.best.values[0], "mean": population.scores.mean, **report}

    @jax.jit
    def start(self, key: Array, initial: Genomes | None) -> State:
        """Like `init` with no objective, but from genomes."""
        key, sample_key = random.split(key, 2)
        size = self.population_size
        genomes = self.space.sample(sample_key, size)
        if initial is not None:
            genomes = rows.join(initial, rows.take(genomes, slice(rows.count(initial), size)))
        parent = rows.zeros(genomes) + jnp.arange(size, dtype=jnp.int32)
        extras = self.variation.extras(self.space, size)
        return State(key, Children(materialize(genomes), parent, extras))

    def vary(self, state: State, task: Task | None = None) -> State:
        """Like `ask`, but leaves the children as genomes in `state.asked`."""
        population, record = state.evaluated()
        evaluations = record.evaluations.approximate()
        variation, uniqueness = follow_schedules((self.variation, self.uniqueness), evaluations)
        key, vary_key = random.split(state.key, 2)
        children = variation(vary_key, self.space, population, state.memory, self.offspring)
        genomes = made_valid(variation, self.space, children.genomes, population.genomes)
        children = children.replace(genomes=materialize(genomes))
        if variation.evaluations:
            children = variation.improve(
                self.space, population, children, self._evaluator(state, task)
            )
        genomes, unrepaired = children.genomes, None
        if uniqueness is not None:
            repair_key = random.fold_in(state.key, UNIQUENESS)
            genomes, unrepaired = uniqueness(
                repair_key, self.space, population.genomes, genomes, evaluations
            )
        return state.replace(
            key=key, asked=children.replace(genomes=genomes, unrepaired=unrepaired)
        )

    def _evaluator(self, state: State, task: Task | None) -> Evaluate:
        if task is None:
            raise TypeError(
                "this variation differentiates the objective, so it needs a JAX objective: "
                "it cannot work with ask and tell, or with External"
            )
        key = random.fold_in(state.key, IMPROVEMENT)
        return lambda turn, genomes: task.scores(
            random.fold_in(key, turn), state.epoch, self.space.decode(genomes)
        )

    def _scores(self, state: State, task: Task, use: int, genomes: Genomes) -> Scores:
        key = random.fold_in(state.key, use)
        return materialize(task.scores(key, state.epoch, self.space.decode(genomes)))

    @jax.jit
    def evaluate(self, state: State, task: Task) -> State:
        """Like `tell`, with the values that the task gives."""
        assert state.asked is not None
        scores = self._scores(state, task, EVALUATION, state.asked.genomes)
        return _with_clock(self.tell(state, scores.values, scores.violations)[0], task)

    @jax.jit
    def _admit(self, state: State, scores: Scores) -> State:
        assert state.asked is not None
        children, parents = state.asked.scored(scores), state.population
        record = Record.of(children) if state.record is None else state.record.include(children)
        if state.asked.unrepaired is not None:
            record = record.replace(unrepaired=record.unrepaired.add(state.asked.unrepaired))
        variation, survival = follow_schedules(
            (self.variation, self.survival), record.evaluations.approximate()
        )
        if parents is None:
            population, memory = children, variation.init(self.space, children)
        else:
            record = record.replace(evaluations=record.evaluations.add(variation.evaluations))
            retired = state.asked.retired
            rivals = parents if retired is None else parents.without(retired)
            kept = survival(random.fold_in(state.key, SURVIVAL), self.space, rivals, children)
            kept = materialize(checked_indices("survival", kept, len(parents)))
            population = materialize(parents.join(children).take(kept))
            memory = variation.update(self.space, state.memory, parents, children, population)
        return state.replace(asked=None, population=population, memory=memory, record=record)

    def _keep_time(self, state: State, task: Task) -> State:
        """Evaluate the population again if a new epoch is due, and count the coming children."""

        def next_epoch(state: Any) -> State:
            epochs, children = jnp.divmod(state.clock.children, jnp.int32(task.every))
            state = state.replace(clock=Clock(state.epoch + epochs, children))
            scores = self._scores(state, task, REEVALUATION, state.population.genomes)
            population = state.population.replace(scores=scores)
            record = state.record.restart(population)
            variation = follow_schedules(self.variation, record.evaluations.approximate())
            memory = variation.init(self.space, population)
            return state.replace(population=population, record=record, memory=memory)

        timed: Any = _with_clock(state.replace(asked=None), task)
        timed = when(timed.clock.children >= task.every, next_epoch, timed)
        return timed.replace(clock=Clock(timed.epoch, timed.clock.children + self.offspring))

    @jax.jit
    def _step(self, state: State, task: Task) -> tuple[State, Info]:
        state.evaluated()
        if task.every is not None:
            state = self._keep_time(state, task)
        state = self.evaluate(self.vary(state, task), task)
        return state, self.info(state)

    @partial(jax.jit, static_argnames="generations")
    def _run(self, state: State, task: Task, generations: int) -> tuple[State, Info]:
        state.evaluated()
        start = _with_clock(state.replace(asked=None), task)
        return lax.scan(lambda state, _: self._step(state, task), start, length=generations)


def _with_clock(state: State, task: Task) -> State:
    if task.every is None or state.clock is not None:
        return state
    return state.replace(clock=Clock(jnp.int32(0), jnp.int32(0)))
