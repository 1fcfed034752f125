"""The pieces of one run: start it, advance it, and read it out."""

import bisect
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxga.analysis.candidates import Candidates
from jaxga.base import random, ranking, rows
from jaxga.base.pytree import Pytree
from jaxga.engine.algorithm import Algorithm, Info
from jaxga.engine.ga import FINALISTS
from jaxga.engine.state import State
from jaxga.members.population import Population
from jaxga.members.scores import Scores
from jaxga.objectives import Task
from jaxga.running.goal import Goal, Standing
from jaxga.spaces import Genomes

_LEADERS = 7  # of the last population, and of any archive: the finalists on a noisy objective


class Search(Pytree):
    """What all runs of one algorithm share."""

    ga: Algorithm
    task: Task
    initial: Genomes | None
    goal: Goal | None = None

    def evaluations_by(self, generation: Any) -> Any:
        return self.ga.evaluations_by(generation, self.task)

    def generation_within(self, evaluations: Any) -> int:
        """Return the last generation that ends within so many evaluations."""
        candidates = range(int(evaluations) // self.ga.offspring + 1)
        return bisect.bisect(candidates, evaluations, key=self.evaluations_by) - 1

    def standing(self, state: State) -> Standing | None:
        return None if self.goal is None else self.goal.standing(state.evaluated()[1])

    def stopped(self, state: State) -> Any:
        standing = self.standing(state)
        return False if standing is None else standing.stopped > 0

    def start(self, key: Array, run: Array) -> State:
        """Return one run with its first population evaluated."""
        return self.ga.evaluate(self.ga.start(random.fold_in(key, run), self.initial), self.task)

    def advance(
        self, gaps: Array, count: Array, state: State
    ) -> tuple[State, Info, Standing | None]:
        """Run `gaps[i]` generations, short of the goal, and record row i, for i below `count`."""
        names = list(jax.eval_shape(Search.row, self, state))

        def goes_on(carry: tuple[Array, State]) -> Array:
            return (carry[0] > 0) & ~self.stopped(carry[1]) if self.goal else carry[0] > 0

        def step(carry: tuple[Array, State]) -> tuple[Array, State]:
            return carry[0] - 1, self.ga.advance(carry[1], self.task)

        def record(index: Array, carry: tuple[State, Array]) -> tuple[State, Array]:
            _, state = lax.while_loop(goes_on, step, (gaps[index], carry[0]))
            row = self.row(state)
            values = jnp.stack([row[name] for name in names])
            return state, lax.dynamic_update_index_in_dim(carry[1], values, index, 0)

        state, table = lax.fori_loop(0, count, record, (state, jnp.zeros((len(gaps), len(names)))))
        return state, dict(zip(names, table.T, strict=True)), self.standing(state)

    def row(self, state: State) -> Info:
        row = {**self.ga.info(state), "diversity": self.ga.diversity(state)}
        row["best"] = jnp.where(state.evaluated()[1].best.scores.feasible[0], row["best"], jnp.nan)
        return {name: jnp.asarray(value, float) for name, value in row.items()}

    def finish(self, state: State) -> dict[str, Any]:
        """Return the fields of a `Result` that come from the last state, as costs and genomes."""
        population, record = state.evaluated()
        held = self.ga.shortlist(state)
        best = self._best_finalist(state, held) if self.task.reevaluations else record.best
        return {
            "candidates": [
                (group.genomes, group.without(~group.scores.feasible).values)
                for group in (best, *held)
            ],
            "value": jnp.where(best.scores.failed[0], jnp.nan, best.values[0]),
            "feasible": best.scores.feasible[0],
            "evaluations": record.evaluations,
            "failed": record.failed,
            "unrepaired": record.unrepaired,
            "online": record.online,
            "offline": record.offline,
            "values": population.values,
        }

    def _best_finalist(self, state: State, held: list[Population]) -> Population:
        """Return the best on fresh evaluations, of the best ever seen and the leading members."""
        leaders = (
            group.take(ranking.smallest(group.scores.order, min(_LEADERS, len(group))))
            for group in held
        )
        finalists = rows.join(state.evaluated()[1].best, *leaders)
        solutions = self.ga.space.decode(finalists.genomes)
        keys = random.split(random.fold_in(state.key, FINALISTS), self.task.reevaluations)
        costs = lax.map(lambda key: self.task.scores(key, state.epoch, solutions).values, keys)
        means = jax.vmap(lambda column: Scores(column).mean, in_axes=1)(costs)
        finalists = finalists.replace(scores=finalists.scores.replace(values=means))
        return finalists.take(ranking.smallest(finalists.scores.order, 1))


def decoded(search: Search, fields: dict[str, Any]) -> dict[str, Any]:
    """Return what `Search.finish` gave for all runs, with the best solutions decoded."""
    candidates = Candidates(search.ga.space, fields["candidates"], np.arange(len(fields["value"])))
    best = rows.take(candidates.solutions(0), (slice(None), 0))
    return fields | {"solution": best, "candidates": candidates}
