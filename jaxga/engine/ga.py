"""The engine: a generation is a pure function from one state to the next."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxga.base import checks, random, rows
from jaxga.base.fusion import materialize, when
from jaxga.base.pytree import static
from jaxga.engine.algorithm import Algorithm, Info
from jaxga.engine.state import Clock, Record, State
from jaxga.members.population import Children, Population
from jaxga.members.scores import Scores
from jaxga.objectives import Task
from jaxga.operators.operator import (
    Operator,
    checked_indices,
    follow_schedules,
    in_role,
    made_valid,
)
from jaxga.operators.survival import ReplaceWorst
from jaxga.operators.variation import Breed, Evaluate, Variation, checked_variation
from jaxga.spaces import Genomes, as_space

# Each use of a state's key takes its own number from it; 0 and 1 go to the next state and to `ask`.
SURVIVAL, UNIQUENESS, EVALUATION, REEVALUATION, FINALISTS, IMPROVEMENT = range(2, 8)


class GA(Algorithm):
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

    def found(self, key: Array, genomes: Genomes) -> State:
        size = self.population_size
        parent = rows.zeros(genomes) + jnp.arange(size, dtype=jnp.int32)
        extras = self.variation.extras(self.space, size)
        return State(key, Children(materialize(genomes), parent, extras))

    def report(self, state: State) -> Info:
        return self.variation.report(state.memory)

    def shortlist(self, state: State) -> list[Population]:
        return self.variation.shortlist(state.memory, state.evaluated()[0])

    def evaluations_by(self, generation: Any, task: Task) -> Any:
        populations = 1
        if task.every is not None:
            # A moving objective has the population evaluated again, at most once a generation.
            before = np.maximum(generation - 1, 0)
            populations += np.minimum(before, before * self.offspring // task.every)
        each = self.offspring + self.variation.evaluations
        return populations * self.population_size + generation * each

    @jax.jit
    def advance(self, state: State, task: Task) -> State:
        if task.every is not None:
            state = self._keep_time(state, task)
        return self.evaluate(self.vary(state, task), task)

    def vary(self, state: State, task: Task | None = None) -> State:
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
        assert state.asked is not None
        scores = self._scores(state, task, EVALUATION, state.asked.genomes)
        return self.tell(state, scores.values, scores.violations)[0].settled(task.every is not None)

    @jax.jit
    def admit(self, state: State, scores: Scores) -> State:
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

        timed: Any = state.settled(timed=True)
        timed = when(timed.clock.children >= task.every, next_epoch, timed)
        return timed.replace(clock=Clock(timed.epoch, timed.clock.children + self.offspring))
