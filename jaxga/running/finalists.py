"""The answer of a noisy search, whose best value is mostly luck.

Fresh evaluations of the finalists choose the winner, and further ones give its value. A set of
elites is evaluated afresh as a whole.
"""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from jaxga.base import rows, transfer
from jaxga.engine.search import CLEAR_LEAD, Outcome
from jaxga.objectives import trials
from jaxga.objectives.answers import AUX
from jaxga.objectives.cache import as_numbers
from jaxga.objectives.trials import Batch, Status
from jaxga.running import carrying


class Retest:
    """Its batch has a few places for each elite, for about a tenth of the budget or else one."""

    def __init__(self, outcome: Outcome, retested: Callable[..., Any]) -> None:
        self._outcome, self._retested = outcome, retested
        elites: Any = outcome.elites
        made, most = (
            int(outcome.evaluations.exact().max()),
            int(elites.scores.occupied.sum(1).max()),
        )
        first = np.argsort(~elites.scores.occupied, kind="stable")[:, : most or 1]
        self._elites = elites = rows.take(elites, (np.arange(len(first))[:, None], first))
        self._entered = elites.scores.occupied
        self._repeats = min(max(made // (10 * most or 1), 1), 16)
        places = np.tile(np.arange(self._entered.shape[1]), self._repeats)
        self.batch = Batch(rows.take(self._elites.genomes, np.s_[:, places]), 0, repeat=made)

    def outcome(self, sign: Any, evaluate: Callable[[Batch, np.ndarray], None]) -> Outcome:
        """Return the outcome with those that are elites on their means. `evaluate` fills places."""
        evaluate(self.batch, np.tile(self._entered, self._repeats))
        columns = self.batch.columns
        if not np.any(
            columns["status"] == Status.OK
        ):  # if every repeat failed, what was seen stands
            return self._outcome
        told = carrying.evaluation(columns, carrying.widened({}, columns), sign).replace(aux=None)
        draws = jax.tree.map(lambda x: x.reshape(len(x), self._repeats, -1, *x.shape[2:]), told)
        elites, best = transfer.fetch(self._retested(self._elites, self._outcome.best, draws))
        violation = 0 * best.values if best.scores.violations is None else best.scores.violations
        return self._outcome._replace(
            elites=elites, best=best, violation=np.nan_to_num(violation[:, 0])
        )


class Final:
    """Its batch has `repeats` places for each finalist, and then twice as many for the winner."""

    def __init__(self, outcome: Outcome) -> None:
        made = int(outcome.evaluations.exact().max())
        self._outcome, self._count = outcome, min(max(made // 25, 2), 8)
        self._repeats = min(max(made // 100, 2), 16)
        groups: list[Any] = outcome.candidates
        if outcome.favourites is not None:  # the first of them goes before all others
            first = rows.take(outcome.favourites, np.s_[:, :1]), np.full_like(groups[0][1], -np.inf)
            groups = [(*first, groups[0][2]), *groups]
        genomes, costs, feasible = transfer.joined(groups, axis=1)
        chosen = np.full((len(costs), self._count + 2), -1)
        for run, own in enumerate(chosen):
            order = np.argsort(costs[run], kind="stable")
            order = order[feasible[run, order]]
            if len(order):
                genes = np.hstack(as_numbers(rows.take(genomes, (run, order))))
                firsts = np.sort(np.unique(genes, axis=0, return_index=True)[1])[: self._count]
                own[: len(firsts)] = order[firsts]
        chosen = chosen.repeat(self._repeats, axis=1)
        self._runs, self._entered = np.arange(len(costs)), chosen >= 0
        self.batch = Batch(rows.take(genomes, (self._runs[:, None], chosen)), 0, repeat=made)

    def outcome(self, sign: float, evaluate: Callable[[Batch, np.ndarray], None]) -> Outcome:
        """Return the outcome with each run's winner as its best. `evaluate` fills some places."""
        batch, last = self.batch, self._count * self._repeats
        evaluate(batch, self._entered)
        costs, violations = self._means(sign, np.s_[:last], self._count)
        if self._outcome.favourites is not None:
            values = batch.columns["value"][:, :last].reshape(*costs.shape, -1)
            squares = np.nan_to_num((sign * values - costs[..., None]) ** 2, posinf=0)
            costs[:, 1:] += (
                CLEAR_LEAD * np.sqrt(squares.mean(axis=(1, 2)) / (self._repeats - 1))[:, None]
            )
        winners = np.lexsort([costs, violations, np.isnan(costs)])[:, :1] * self._repeats
        genomes = rows.take(batch.genomes, (self._runs[:, None], winners))
        batch.put_genomes(np.s_[:, last:], genomes)
        entered = self._entered[:, :1]
        evaluate(batch, entered & (np.arange(batch.shape[1]) >= last))
        costs, violations = self._means(sign, np.s_[last:], 1)

        entered = entered & ~np.isnan(costs)  # if every repeat failed, the best seen stands
        first = last + np.argmax(batch.columns["status"][:, last:] == Status.OK, axis=1)
        aux = {n: x[self._runs, first] for n, x in batch.columns.items() if n.startswith(AUX)}
        old = self._outcome
        measured = (genomes, costs, ~np.isnan(costs) & (violations <= 0)), violations[:, 0]
        before = old.candidates[0], old.violation
        aux = old.aux and {name: aux.get(name, x) for name, x in old.aux.items()}

        def pick(new: np.ndarray, other: np.ndarray) -> np.ndarray:
            return np.where(entered.reshape(-1, *[1] * (new.ndim - 1)), new, other)

        best, violation, aux = jax.tree.map(pick, (*measured, aux), (*before, old.aux))
        return old._replace(candidates=[best, *old.candidates[1:]], violation=violation, aux=aux)

    def _means(self, sign: float, places: slice, groups: int) -> list[np.ndarray]:
        """Return the mean cost and violation of each group of places, failures left out."""
        columns = trials.take(self.batch.columns, np.s_[:, places])
        ok = (columns["status"] == Status.OK).reshape(len(self._runs), groups, -1)
        with np.errstate(invalid="ignore"):
            return [
                np.sum(x.reshape(ok.shape), axis=-1, where=ok) / ok.sum(axis=-1)
                for x in (sign * columns["value"], trials.violations(columns))
            ]
