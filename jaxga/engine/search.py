"""The pieces of one whole run, as pure functions: start it, advance it, and read it out."""

import bisect
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxga.base import functions, random, ranking, rows
from jaxga.base.functions import Reading
from jaxga.base.pytree import Pytree, static
from jaxga.base.totals import Count
from jaxga.engine.algorithm import FRONT_SIZE, Algorithm, Info
from jaxga.engine.ga import FINALISTS
from jaxga.engine.goal import Goal, Standing
from jaxga.engine.state import RunState
from jaxga.members.evaluation import Evaluation
from jaxga.members.population import Population
from jaxga.members.scores import Scores
from jaxga.objectives import Task
from jaxga.operators.restart import without_clones
from jaxga.spaces import Genomes

CLEAR_LEAD = 4  # standard errors of a mean, by which a finalist must beat a favourite
_LEADERS = 7  # of the last population, and of any archive: the finalists on a noisy objective


class Outcome(NamedTuple):
    """What is left of a run when it ends, as costs and genomes.

    Attributes:
        candidates: The best member, the last population and any archive: their genomes, their
            costs, and whether each is feasible.
        favourites: If values come from outside, the genomes to prefer among noisy finalists.
        best: The best member whole, if there are `elites`. It is the answer if none is feasible.
        elites: The front or the archive, if the algorithm keeps one.
    """

    candidates: list[tuple[Genomes, Array, Array]]
    violation: Array
    aux: Any
    online: Array
    offline: Array
    evaluations: Count
    failed: Count
    unrepaired: Count
    out_of_range: Array | None
    favourites: Genomes | None
    best: Population | None = None
    elites: Population | None = None


class Search(Pytree):
    """What all runs of one algorithm share.

    Attributes:
        initial: Genomes for the first places of the first population.
        per_run: Whether those have a leading axis of runs.
        size: The most solutions that a front may have.
    """

    ga: Algorithm
    task: Task
    initial: Genomes | None = None
    goal: Goal | None = None
    per_run: bool = static(default=False)
    size: int = static(default=FRONT_SIZE)

    @classmethod
    def of(cls, ga: Algorithm, task: Task, initial: Any, goal: Goal | None, runs: int) -> Self:
        """Return a search from solutions for all the runs, or from a batch of them for each."""
        try:
            return cls(ga, task, ga.encode_initial(initial), goal)
        except (TypeError, ValueError) as error:
            try:
                each = list(map(ga.encode_initial, batches(initial)))
                stacked = jax.tree.map(lambda *own: jnp.stack(own), *each)
            except (TypeError, ValueError, IndexError):
                raise error from None
            if len(each) != runs and rows.count(each[0]) == 1:  # too many for one run
                raise
        if len(each) != runs:
            raise ValueError(f"initial has solutions for {len(each)} runs, and runs is {runs}")
        return cls(ga, task, stacked, goal, per_run=True)

    def read(self, carried: Any = (0.0, None, None)) -> Reading:
        """Return this search with the user's functions traced as they are now.

        `carried` holds the value, features and aux of one evaluation, if that is told from outside.
        """
        ga, task = self.ga, self.task.read(self.ga.space) if self.task.function else self.task
        if functions.is_trusted(ga):
            return Reading.of(self.replace(task=task))
        # One island and no devices, so that the stamp depends on nothing that a resume may change.
        whole = task.replace(chunk=None, sharded=False)
        reading = functions.read(_generation, ga.island, whole, carried)
        ga = ga.with_island(reading.arguments[0])
        return Reading.of(self.replace(ga=ga, task=task), stamp=reading.stamp)

    def evaluations_by(self, generation: Any) -> Any:
        """Return a run's evaluations by the end of a generation, or of several; -1 has none."""
        return self.ga.evaluations_by(generation, self.task) * (generation >= 0)

    def generation_within(self, evaluations: Any) -> int:
        """Return the last generation that ends within so many evaluations."""
        candidates = range(int(evaluations) // self.ga.offspring + 1)
        return bisect.bisect(candidates, evaluations, key=self.evaluations_by) - 1

    def standing(self, state: RunState) -> Standing | None:
        return None if self.goal is None else self.goal.standing(state.evaluated()[1])

    def stopped(self, state: RunState) -> Array | bool:
        standing = self.standing(state)
        return False if standing is None else standing.stopped > 0

    def sample(self, key: Array, run: Array) -> Any:
        """Return one run, with a first population that waits for its values."""
        initial = rows.take(self.initial, run) if self.per_run else self.initial
        return self.ga.start(random.fold_in(key, run), initial)

    def start(self, key: Array, run: Array) -> RunState:
        """Return one run with its first population evaluated."""
        return self.ga.evaluate(self.sample(key, run), self.task)

    def step(self, state: RunState) -> RunState:
        return self.ga.advance(state, self.task)

    def advance(
        self, gaps: Array, count: Array, state: RunState
    ) -> tuple[RunState, Info, Standing | None]:
        """Run `gaps[i]` generations, short of the goal, and record row i, for i below `count`."""
        names = list(jax.eval_shape(Search.row, self, state))

        def goes_on(carry: tuple[Array, RunState]) -> Array:
            return (carry[0] > 0) & ~self.stopped(carry[1]) if self.goal else carry[0] > 0

        def step(carry: tuple[Array, RunState]) -> tuple[Array, RunState]:
            return carry[0] - 1, self.step(carry[1])

        def record(index: Array, carry: tuple[RunState, Array]) -> tuple[RunState, Array]:
            _, state = lax.while_loop(goes_on, step, (gaps[index], carry[0]))
            return state, lax.dynamic_update_index_in_dim(carry[1], self.columns(state), index, 0)

        state, table = lax.fori_loop(0, count, record, (state, jnp.zeros((len(gaps), len(names)))))
        return state, dict(zip(names, table.T, strict=True)), self.standing(state)

    def row(self, state: RunState) -> Info:
        """Return a row of history. A best integer is the sum of `best` and `best_remainder`."""
        population, record = state.evaluated()
        row, best = (
            self.ga.summary(state) | {"diversity": self.ga.spread(state)},
            record.best.scores,
        )
        row["best"] = jnp.where(best.feasible[0], best.values[0], jnp.nan)
        row["mean"] = population.scores.mean_or(jnp.nan)
        if best.integers is not None:
            row["best_remainder"] = (best.integers - best.values.astype(int))[0]
        return {name: jnp.asarray(value, float) for name, value in row.items()}

    def columns(self, state: RunState) -> Array:
        """Return the row as one array, in the order of its names."""
        return jnp.stack(jax.tree.leaves(self.row(state)))

    def finish(self, state: RunState) -> Outcome:
        record, held = state.evaluated()[1], self.ga.shortlist(state)
        best, elites = record.best, None
        if self.ga.keeper:
            elites, best = self._elites(state)
        elif self.task.reevaluations:
            best = self._best_finalist(state, held)
        favourites = None if self.task.function else self.ga.favourites(state)
        return Outcome(
            [(group.genomes, group.scores.exact, group.scores.feasible) for group in (best, *held)],
            best.scores.table[0, 1],
            rows.take(best.aux, 0),
            record.online,
            record.offline,
            record.evaluations,
            record.failed,
            record.unrepaired,
            record.out_of_range,
            favourites and favourites.genomes,
            elites and best,
            elites,
        )

    def retested(
        self, elites: Population, best: Population, draws: Evaluation
    ) -> tuple[Population, Population]:
        """Return the elites and the best member, by the means of evaluations that are stacked."""
        members = without_clones(self.ga.space, elites.averaged(draws))
        fresh = members.best.in_every_place()
        best = best.replace(scores=best.scores.replace(integers=None, ranks=None))
        return self._among(members), rows.where(members.best.scores.comparable, fresh, best)

    def _among(self, members: Population) -> Population:
        assert self.ga.keeper
        return self.ga.keeper.elites(members, self.size)

    def _elites(self, state: RunState) -> tuple[Population, Population]:
        """Return the elites and the best member: under noise, by their means of fresh draws."""
        elites, count = self._among(self.ga.held(state)), self.task.reevaluations
        best = state.evaluated()[1].best
        if not count:
            return elites, best
        solutions = self.ga.space.decode(elites.genomes)

        def drawn(key: Array) -> Evaluation:
            return self.task.evaluate(key, state.epoch, solutions).replace(aux=None)

        draws = lax.map(drawn, random.split(random.fold_in(state.key, FINALISTS), count))
        return self.retested(elites, best, draws)

    def _best_finalist(self, state: RunState, held: list[Population]) -> Population:
        """Return the best on fresh evaluations, with its mean on others that did not choose it."""
        finalists = state.evaluated()[1].best
        for group in held:
            leaders = ranking.smallest(group.scores.order, min(_LEADERS, len(group)))
            finalists = finalists.join(group.take(leaders))
        others, favourites = len(finalists), self.ga.favourites(state)
        finalists = finalists.join(favourites) if favourites else finalists
        choice_key, value_key = random.split(random.fold_in(state.key, FINALISTS), 2)
        finalists, error = self._measured(choice_key, state, finalists)
        scores = finalists.scores
        if favourites:
            handicaps = jnp.where(jnp.arange(len(finalists)) < others, CLEAR_LEAD * error, 0)
            scores = scores.replace(values=scores.values + handicaps)
        return self._measured(value_key, state, finalists.take(ranking.smallest(scores.order, 1)))[
            0
        ]

    def _measured(
        self, key: Array, state: RunState, members: Population
    ) -> tuple[Population, Array]:
        """Return members with their means on fresh evaluations, and the error of the last one's."""
        solutions, task, count = (
            self.ga.space.decode(members.genomes),
            self.task,
            self.task.reevaluations or 0,
        )
        keys = random.split(key, count)
        costs = lax.map(lambda key: task.evaluate(key, state.epoch, solutions).value, keys)
        means = jax.vmap(lambda column: Scores(column).mean_or(jnp.nan), in_axes=1)(costs)
        squares = jnp.nan_to_num((costs - means) ** 2, posinf=0)
        scores = members.scores.replace(values=means, integers=None)
        return members.replace(scores=scores), jnp.sqrt(
            squares.mean(axis=0)[-1] / max(count - 1, 1)
        )


def _generation(ga: Algorithm, task: Task, carried: Any) -> Any:
    """Call all of an algorithm's parts, in each of the ways that a search may."""
    search, key, run = Search(ga, task), random.as_key(0), jnp.int32(0)

    def told(constrained: bool) -> Any:
        def tell(state: Any) -> Any:
            zeros = jnp.zeros(len(state.asked))
            value, *more = jax.tree.map(
                lambda x: jnp.zeros_like(x, shape=(len(zeros), *jnp.shape(x))), carried
            )
            return ga.admit(
                state, Evaluation(value.astype(float), zeros if constrained else None, *more)
            )

        return tell(ga.vary(tell(search.sample(key, run))))

    states = [search.step(search.start(key, run))] if task.function else [told(False), told(True)]
    return [(state, search.row(state), search.finish(state)) for state in states]


def batches(solutions: Any) -> list[Any]:
    """Return the solutions of each run, from a list of batches or arrays with an axis of runs."""
    leaves = jax.tree.leaves(solutions)
    if isinstance(solutions, list) or not all(hasattr(leaf, "ndim") for leaf in leaves):
        return list(solutions)
    return [rows.take(solutions, run) for run in range(rows.count(solutions))]
