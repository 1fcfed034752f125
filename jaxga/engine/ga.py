"""The engine: a generation is a pure function from one state to the next."""

from collections.abc import Iterator
from typing import Any

import chex
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxga.base import checks, functions, random, rows
from jaxga.base.fusion import materialize, stored, when
from jaxga.base.pytree import static
from jaxga.engine.algorithm import Algorithm, Info
from jaxga.engine.state import Clock, Record, State
from jaxga.members.evaluation import Evaluation
from jaxga.members.population import Children, Population
from jaxga.members.scores import Scores
from jaxga.objectives import Task
from jaxga.operators.operator import (
    Operator,
    follow_schedules,
    in_role,
)
from jaxga.operators.refine import Evaluate, Refine
from jaxga.operators.restart import Restart, clones
from jaxga.operators.survival import Keeper, ReplaceParent, ReplaceWorst, Stateless, Survival
from jaxga.operators.variation import Breed, Stage, Variation, checked_children, checked_variation
from jaxga.spaces import Genomes, as_space

# Each use of a state's key takes its own number from it; 0 and 1 go to the next state and to `ask`.
SURVIVAL, UNIQUENESS, EVALUATION, REEVALUATION, FINALISTS, IMPROVEMENT = range(2, 8)


class GA(Algorithm[State], trusted=True):
    """A genetic algorithm, as a value. It always minimises.

    Each generation varies the population into `offspring` children, lets `uniqueness` move them
    apart, evaluates them, and lets `survival` choose the next population. `offspring=1` is steady
    state; the default, one fewer than the population, is generational with one elite.

    Attributes:
        space: A space, or a pytree of spaces.
        population_size: How many members there are.
        offspring: How many children each generation has.
        variation: Makes the children. Inside a `Restart` or a `Refine`, it gains those stages.
        uniqueness: A `Uniqueness`, or `None`.
        survival: An operator of `jaxga.survival`, or a function.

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
    variation: Variation | Stage = Breed()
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
        if self.keeper:
            for part in self._nested():
                if isinstance(part, Stage) or part.seeks_one_optimum:
                    raise ValueError(
                        f"GA: {type(part).__name__} seeks one optimum, so it cannot work with "
                        f"{type(self.survival).__name__}, which keeps many. Use jaxga.Breed"
                    )
        if self.breeder.keeps_places and not isinstance(self.survival, ReplaceParent):
            raise ValueError(
                f"GA: {type(self.breeder).__name__} compares each child with its parent, so "
                f"survival must be survival.ReplaceParent(); got {self.survival}"
            )
        if sum(isinstance(stage, Restart) for stage in self._nested()) > 1:
            raise ValueError("GA: variation must hold at most one Restart")

    @property
    def breeder(self) -> Variation:
        """The variation without its stages."""
        return next(part for part in self._nested() if isinstance(part, Variation))

    @property
    def restart(self) -> Restart | None:
        return next((stage for stage in self._nested() if isinstance(stage, Restart)), None)

    @property
    def refinements(self) -> list[Refine]:
        """The stages of local search, in the order in which they run."""
        return [stage for stage in self._nested() if isinstance(stage, Refine)][::-1]

    def varied(self, initial: Genomes, substitutes: Genomes) -> Genomes:
        if self.restart is None:
            return initial
        # To a restart, copies of one guess would look like a search that has ended.
        return rows.where(clones(self.space.digest(initial)), substitutes, initial)

    def populate(self, key: Array, genomes: Genomes) -> State:
        size = self.population_size
        parent = rows.zeros(genomes) + jnp.arange(size, dtype=jnp.int32)
        extras = self.breeder.extras(self.space, size)
        return State(key, Children(materialize(genomes), parent, extras))

    def report(self, state: State) -> Info:
        restarts = (
            {} if state.restart is None else {"restarts": state.restart.restarts.astype(float)}
        )
        kept = self._survival.report(state.evaluated()[0], state.survival)
        return self.breeder.report(state.memory) | restarts | kept

    @property
    def keeper(self) -> Keeper | None:
        return self.survival if isinstance(self.survival, Keeper) else None

    def held(self, state: State) -> Population:
        assert self.keeper
        return self.keeper.held(state.evaluated()[0], state.survival)

    def shortlist(self, state: State) -> list[Population]:
        held = self.breeder.shortlist(state.memory, state.evaluated()[0].ranked(None))
        return held if state.restart is None else [*held, state.restart.archive]

    def favourites(self, state: State) -> Population | None:
        return self.breeder.favourites(state.evaluated()[0].ranked(None))

    def evaluations_by(self, generation: Any, task: Task) -> Any:
        populations = 1
        if task.every is not None:
            # A moving objective has the population evaluated again, at most once a generation.
            before = np.maximum(generation - 1, 0)
            populations += np.minimum(before, before * self.offspring // task.every)
        each = self.offspring + self._refining_evaluations
        return populations * self.population_size + generation * each

    def advance(self, state: State, task: Task) -> State:
        if task.every is not None:
            state = self._keep_time(state, task)
        return self.evaluate(self.vary(state, task), task)

    def vary(self, state: State, task: Task | None = None) -> State:
        population, record = state.evaluated()
        evaluations = record.evaluations.approximate()
        ga = follow_schedules(self, evaluations)
        key, vary_key = random.split(state.key, 2)
        if ga.restart and state.restart:
            vary_key, sample_key = random.split(vary_key, 2)
            children = ga._children(vary_key, state)
            children = ga.restart.renew(sample_key, ga.space, population, state.restart, children)
        else:
            children = ga._children(vary_key, state)
        for refine in ga.refinements:
            children = refine.improve(ga.space, population, children, ga._evaluator(state, task))
        if ga.uniqueness is not None:
            repair_key = random.fold_in(state.key, UNIQUENESS)
            genomes, unrepaired = ga.uniqueness(
                repair_key, ga.space, population.genomes, children.genomes, evaluations
            )
            children = children.replace(genomes=genomes, unrepaired=unrepaired)
        return state.replace(key=key, asked=children)

    def evaluate(self, state: State, task: Task) -> State:
        assert state.asked is not None
        evaluation = self._evaluation(state, task, EVALUATION, state.asked.genomes)
        return self.admit(state, evaluation).settled(task.every is not None)

    def admit(self, state: State, evaluation: Evaluation) -> State:
        assert state.asked is not None
        chex.assert_tree_shape_prefix(evaluation, (len(state.asked),))
        asked, children = state.asked, state.asked.evaluated(evaluation)
        if state.population is None:
            record = Record.of(children, checked=not functions.is_trusted(self))
            return self._begin(state.replace(asked=None), children, record)

        state, children = _alike(state, children)
        parents, record = state.evaluated()
        record = record.include(children)
        if asked.unrepaired is not None:
            record = record.replace(unrepaired=record.unrepaired.add(asked.unrepaired))
        ga, space = follow_schedules(self, record.evaluations.approximate()), self.space
        record = record.replace(evaluations=record.evaluations.add(self._refining_evaluations))

        rivals = parents if asked.retired is None else parents.without(asked.retired)
        key = random.fold_in(state.key, SURVIVAL)
        survivors = ga._survival.survive(key, space, rivals, children, state.survival)
        population, record = survivors.population, record.refreshed(survivors.progressed)

        memory = ga.breeder.update(space, state.memory, parents, children, population)
        restart = state.restart
        if ga.restart and restart:
            restart, memory = ga.restart.update(
                space,
                restart,
                parents,
                population,
                memory,
                lambda memory: ga.breeder.restarted(space, memory, population, record.best),
            )
        return state.replace(
            asked=None,
            population=population,
            memory=memory,
            record=record.with_strays(asked.out_of_range, survivors.out_of_range),
            restart=restart,
            survival=survivors.state,
        )

    def _nested(self) -> Iterator[Variation | Stage]:
        yield (part := self.variation)
        while isinstance(part, Stage):
            yield (part := part.variation)

    @property
    def _survival(self) -> Survival:
        return self.survival if isinstance(self.survival, Survival) else Stateless(self.survival)

    @property
    def _refining_evaluations(self) -> int:
        return sum(refine.evaluations for refine in self.refinements)

    def _children(self, key: Array, state: State) -> Children:
        population, count = state.evaluated()[0], self.offspring
        return checked_children(self.breeder, key, self.space, population, state.memory, count)

    def _begin(self, state: State, population: Population, record: Record) -> State:
        """Return the state with these members, and with operators that remember nothing else."""
        ga = follow_schedules(self, record.evaluations.approximate())
        key = random.fold_in(state.key, SURVIVAL)
        population, survival = ga._survival.begin(key, ga.space, population)
        return state.replace(
            population=population,
            memory=ga.breeder.init(ga.space, population),
            record=record,
            restart=ga.restart and ga.restart.init(population),
            survival=survival,
        )

    def _evaluator(self, state: State, task: Task | None) -> Evaluate:
        if task is None:
            raise TypeError(
                "this variation differentiates the objective, so it needs a JAX objective: "
                "it cannot work with ask and tell, or with External"
            )
        key = random.fold_in(state.key, IMPROVEMENT)
        return lambda turn, genomes: Scores.of(
            task.evaluate(random.fold_in(key, turn), state.epoch, self.space.decode(genomes))
        )

    @stored
    def _evaluation(self, state: State, task: Task, use: int, genomes: Genomes) -> Evaluation:
        key = random.fold_in(state.key, use)
        return task.evaluate(key, state.epoch, self.space.decode(genomes))

    def _keep_time(self, state: State, task: Task) -> State:
        """Evaluate the population again if a new epoch is due, and count the coming children."""

        def next_epoch(state: Any) -> State:
            epochs, children = jnp.divmod(state.clock.children, jnp.int32(task.every))
            state, old = (
                state.replace(clock=Clock(state.epoch + epochs, children)),
                state.population,
            )
            evaluation = self._evaluation(state, task, REEVALUATION, old.genomes)
            population = Children(old.genomes, old.parent, old.extras).evaluated(evaluation)
            return self._begin(state, population, state.record.restart(population))

        timed: Any = state.settled(timed=True)
        timed = when(timed.clock.children >= task.every, next_epoch, timed)
        return timed.replace(clock=Clock(timed.epoch, timed.clock.children + self.offspring))


def _alike(state: State, children: Population) -> tuple[State, Population]:
    """Return members and children that can be joined, or say why they cannot."""
    parents = state.evaluated()[0]
    for name, old, new in (
        ("violations", parents.scores.violations, children.scores.violations),
        ("objectives", parents.scores.objectives, children.scores.objectives),
        ("features", parents.features, children.features),
        ("aux", parents.aux, children.aux),
    ):
        if _form(old) != _form(new):
            raise ValueError(
                f"{name} must be given to every tell of a run in the same form, or to none; "
                f"got {_form(new)} after {_form(old)}"
            )
    if (parents.scores.integers is None) == (children.scores.integers is None):
        return state, children

    def is_scores(node: Any) -> bool:
        return isinstance(node, Scores)

    def as_floats(node: Any) -> Any:
        return node.replace(integers=None) if is_scores(node) else node

    return jax.tree.map(as_floats, (state, children), is_leaf=is_scores)


def _form(batch: Any) -> Any:
    return jax.tree.map(lambda leaf: leaf.shape[1:], batch)
