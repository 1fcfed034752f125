"""What callers see of an algorithm: init, ask, tell, step and run."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any, Generic, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxga import objectives
from jaxga.base import checks, functions, random, rows
from jaxga.base.pytree import Part
from jaxga.engine import gradients
from jaxga.engine.state import Run, RunState, State
from jaxga.members import diversity
from jaxga.members.evaluation import Evaluation, Expected
from jaxga.members.population import Population
from jaxga.objectives import Objective, Task, precision
from jaxga.operators.survival import Keeper
from jaxga.spaces import Genomes, Space

Info = dict[str, Array]
FRONT_SIZE = 100


class Elites(NamedTuple):
    """The places of a front or an archive. Only the rows that are `occupied` mean anything."""

    solutions: Any
    values: Array
    features: Array | None
    aux: Any
    occupied: Array


class Algorithm(Generic[Run], Part, ABC):
    """A `GA`, or `Islands` of one. It always minimises, and its methods are pure.

    `init` and `run` read the objective and your own operators as they are at that moment. `step`,
    `ask` and `tell` stay cheap by keeping what they first read since then.
    """

    if TYPE_CHECKING:

        @property
        def space(self) -> Space: ...
        @property
        def population_size(self) -> int: ...
        @property
        def offspring(self) -> int: ...

    @property
    def islands(self) -> int:
        """How many populations evolve apart, and so can be on different devices."""
        return 1

    @property
    def island(self) -> "Algorithm":
        """What runs on each island."""
        return self

    @property
    @abstractmethod
    def keeper(self) -> Keeper | None:
        """The survival, if its answer is a set of elites."""

    @property
    def expects(self) -> Expected:
        """What the objective must return."""
        return self.keeper.expects if self.keeper else Expected()

    def with_island(self, ga: "Algorithm") -> "Algorithm":
        """Return this algorithm with another GA on each island."""
        return ga

    def init(self, key: Any, objective: Objective | Task | None = None, initial: Any = None) -> Run:
        """Start a run, and return its state.

        Args:
            key: A seed or a JAX key.
            objective: With one, the first population is evaluated. Without, it is the first `ask`.
            initial: Solutions that take the first places in that population.
        """
        functions.forget()
        given = None if objective is None else objectives.as_task(objective, self.expects)
        task = given and given.read(self.space)
        if cause := precision.shortfall(self.space, task):
            raise ValueError(f"{cause}. {precision.REMEDY}")
        state = self._init(random.as_key(key), self.encode_initial(initial), task)
        if given and not checks.is_traced(state):
            values = np.asarray(state.evaluated()[0].scores.costs)
            if precision.is_blurred(values, self.space, given, precision.FEWEST_LEVELS):
                raise ValueError(f"{precision.BLURRED}. {precision.REMEDY}")
        functions.forget()
        return state

    def ask(self, state: Run) -> tuple[Any, Run]:
        """Return the next solutions to evaluate, and the state to `tell` their values to."""
        solutions, varied = self._ask(state)
        return solutions, state.asking(varied)

    def tell(self, state: Run, values: Any, violations: Any = None) -> tuple[Run, Info]:
        """Finish a generation, and return the next state and its `info`.

        Args:
            state: What `ask` returned.
            values: A number for each solution last asked for, a row of them if there are several
                objectives, or an `Evaluation` of arrays.
            violations: A number or a row for each solution, feasible where all are at most 0.
        """
        if state.asked is None:
            raise ValueError("no solutions wait for values: tell takes the state that ask returned")
        # A copy, as JAX may still be reading an array when the caller fills it again.
        values, violations = (
            x.copy() if type(x) is np.ndarray else x for x in (values, violations)
        )
        if not (_is_plain(values) and (violations is None or _is_plain(violations))):
            with functions.usual_rules():
                values, violations = self._told(state, values, violations), None
        return self._tell(state, values, violations)

    def step(self, state: Run, objective: Objective | Task) -> tuple[Run, Info]:
        """Run one generation: ask, evaluate, tell."""
        return self._step(state, objectives.as_task(objective, self.expects))

    def run(self, state: Run, objective: Objective, generations: int) -> tuple[Run, Info]:
        """Run `generations` steps in one scan. Each entry of the info gains a leading axis."""
        generations = checks.whole("generations", generations, 0)
        functions.forget()
        task = objectives.as_task(objective, self.expects).read(self.space)
        made = self._run(state, task, generations=generations)
        functions.forget()
        return made

    def best(self, state: Run) -> tuple[Any, Array]:
        """Return the best solution ever evaluated, and its value.

        The value has a gradient with respect to the objective's data: that at the solution.
        """
        if self.expects.objectives is not None:
            raise TypeError(
                "among several objectives no solution is the best: use ga.elites(state)"
            )
        record = state.evaluated()[1]
        if not checks.is_traced(record.out_of_range):
            require_in_range(record.out_of_range)
        with functions.usual_rules():
            return rows.take(self.space.decode(record.best.genomes), 0), record.best.scores.exact[0]

    def elites(self, state: Run, size: int = FRONT_SIZE) -> Elites:
        """Return the archive, or a front of at most `size`, in arrays of a fixed shape."""
        if self.keeper is None:
            raise TypeError("this algorithm keeps no front and no archive: use ga.best(state)")
        return self._elites(state, size=checks.whole("size", size, 1))

    @functions.jit
    def diversity(self, state: Run) -> Array:
        """Return the population's spread: 0 for clones, about 100 for random members."""
        return self.spread(state)

    @functions.jit
    def info(self, state: Run) -> Info:
        """Return the best value so far, the population's mean, and the variation's report."""
        return self.summary(state)

    def spread(self, state: RunState) -> Array:
        """Like `diversity`, inside compiled code."""
        return diversity.measure(self.space, state.evaluated()[0].genomes)

    def summary(self, state: Run) -> Info:
        """Like `info`, inside compiled code."""
        population, record = state.evaluated()
        if (costs := population.scores.objectives) is None:
            scores = {"best": record.best.scores.exact[0], "mean": population.scores.mean}
        else:
            feasible = population.scores.feasible[:, None]
            best = costs.min(axis=0, where=feasible, initial=jnp.inf)
            scores = {"best": best, "mean": costs.mean(axis=0, where=feasible)}
        return scores | self.report(state)

    def encode_initial(self, initial: Any) -> Genomes | None:
        """Return the genomes of the solutions to start from, or say what is wrong with them."""
        if initial is None:
            return None
        try:
            with functions.usual_rules():
                genomes = self.space.encode(initial)
        except (TypeError, ValueError) as error:
            raise type(error)(f"initial: {error}") from None
        if rows.count(genomes) > self.population_size:
            raise ValueError(
                f"initial must hold at most population_size ({self.population_size}) solutions; "
                f"got {rows.count(genomes)}"
            )
        return genomes

    def start(self, key: Array, initial: Genomes | None) -> Run:
        """Like `init` with no objective, but from genomes."""
        key, sample_key = random.split(key, 2)
        genomes = self.space.sample(sample_key, self.population_size)
        if initial is not None:
            count = rows.count(initial)
            initial = self.island.varied(initial, rows.take(genomes, slice(count)))
            genomes = rows.join(initial, rows.take(genomes, slice(count, None)))
        return self.populate(key, genomes)

    def varied(self, initial: Genomes, substitutes: Genomes) -> Genomes:
        """Return the solutions to start from, with substitutes for any that would do harm."""
        return initial

    @abstractmethod
    def populate(self, key: Array, genomes: Genomes) -> Run:
        """Return the state in which this first population waits for its values."""

    @abstractmethod
    def vary(self, state: Run) -> Run:
        """Like `ask`, but leaves the children as genomes in `state.asked`."""

    @abstractmethod
    def admit(self, state: Run, evaluation: Evaluation) -> Run:
        """Like `tell`, with an evaluation that needs no checks."""

    @abstractmethod
    def evaluate(self, state: Run, task: Task) -> Run:
        """Like `tell`, with the values that the task gives."""

    @abstractmethod
    def advance(self, state: Run, task: Task) -> Run:
        """Like `step`, with no info."""

    @abstractmethod
    def report(self, state: Run) -> Info:
        """Return what the variation and its stages report."""

    @abstractmethod
    def shortlist(self, state: Run) -> list[Population]:
        """Return the population, then any members kept aside, as candidates for the answer."""

    @abstractmethod
    def held(self, state: Run) -> Population:
        """Return all the members that the `keeper` has."""

    @abstractmethod
    def favourites(self, state: Run) -> Population | None:
        """Return the members that are the answer under noise, unless another is clearly better."""

    @abstractmethod
    def evaluations_by(self, generation: Any, task: Task) -> Any:
        """Return the evaluations that a run has made by the end of a generation, or of several."""

    @functions.jit
    def _elites(self, state: Run, *, size: int) -> Elites:
        assert self.keeper
        members = self.keeper.elites(self.held(state), size)
        solutions, scores = self.space.decode(members.genomes), members.scores
        return Elites(solutions, scores.costs, members.features, members.aux, scores.feasible)

    @functions.jit
    def _init(self, key: Array, initial: Genomes | None, task: Task | None) -> Run:
        ga, initial = lax.stop_gradient((self, initial))
        state = ga.start(key, initial)
        if task is None:
            return state
        return gradients.at_best(ga.evaluate(state, lax.stop_gradient(task)), ga.space, task)

    @functions.jit
    def _ask(self, state: Run) -> tuple[Any, Run]:
        """Return the solutions, and only what changes in the state: XLA would copy the rest."""
        if state.population is not None:
            state = self.vary(lax.stop_gradient(state))
        assert state.asked is not None
        return self.space.decode(state.asked.genomes), state.map(lambda s: State(s.key, s.asked))

    def _told(self, state: Run, values: Any, violations: Any) -> Evaluation:
        assert state.asked is not None
        batch = (len(state.asked),)
        return objectives.evaluations(values, violations, batch, jnp, expected=self.expects)

    @functions.jit
    def _tell(self, state: Run, values: Any, violations: Any) -> tuple[Run, Info]:
        told = isinstance(values, Evaluation)
        evaluation = values if told else self._told(state, values, violations)
        admitted = self.admit(*lax.stop_gradient((state, evaluation)))
        state = gradients.as_told(admitted, state, evaluation)
        return state, self.summary(state)

    def _generation(self, state: Run, task: Task) -> tuple[Run, Info]:
        state.evaluated()
        ga, state, fixed = lax.stop_gradient((self, state, task))
        state = gradients.at_best(ga.advance(state, fixed), ga.space, task)
        return state, self.summary(state)

    _step = functions.jit(_generation)

    @functions.jit
    def _run(self, state: Run, task: Task, *, generations: int) -> tuple[Run, Info]:
        state.evaluated()
        start = state.map(lambda own: own.settled(timed=task.every is not None))
        return lax.scan(lambda state, _: self._generation(state, task), start, length=generations)


def _is_plain(values: Any) -> bool:
    """Whether compiled code can take told values as they are, which is far quicker."""
    return isinstance(values, Array) or (type(values) is np.ndarray and values.dtype.char in "fd")


def require_in_range(count: Any) -> None:
    """Raise if a user's own operators have chosen members that do not exist."""
    if total := count is not None and int(np.sum(jax.device_get(count), dtype=np.int64)):
        raise ValueError(
            f"a selection, variation or survival returned {total:,} indices that are out of range. "
            "A parent's must be below population_size, and a survivor's below that plus offspring"
        )
