"""From the costs and genomes that runs end with to a `Result`, in the caller's sign and form."""

import jax
import numpy as np

from jaxga.analysis.candidates import Candidates, as_floats
from jaxga.analysis.history import History
from jaxga.analysis.result import Result
from jaxga.base import rows, transfer
from jaxga.engine.algorithm import require_in_range
from jaxga.engine.search import Outcome, Search
from jaxga.objectives.trials import Trials

_FIRST_COLUMNS = ("generation", "evaluations", "best", "mean", "diversity")


def conclude(
    search: Search,
    outcome: Outcome,
    columns: dict[str, np.ndarray],
    reasons: np.ndarray,
    error: str | None,
    trials: Trials | None,
) -> Result:
    require_in_range(outcome.out_of_range)
    violation, online, offline = map(
        np.asarray, (outcome.violation, outcome.online, outcome.offline)
    )
    runs, maximize = len(reasons), search.task.sign < 0

    def signed(costs: np.ndarray) -> np.ndarray:
        return 0 - costs if maximize else costs

    best, last = outcome.candidates[:2]
    (_, value, feasible), values = rows.take(transfer.fetch((best, last[1])), slice(runs))
    columns = {name: columns[name] for name in _FIRST_COLUMNS} | columns
    if "best_remainder" in columns:
        columns["best"] = columns["best"].astype(float) + columns.pop("best_remainder")
    evaluations, failed = outcome.evaluations.exact(), outcome.failed.exact()
    all_failed = (failed > 0) & np.isnan(online) & ~(violation > 0)
    ended = ~np.isin(reasons, ["interrupted", "running", "error"])
    all_failed = (all_failed | (failed >= evaluations)) & ended
    value, unknown = as_floats(value[:, 0]), np.isnan(violation)
    candidates = Candidates(
        search.ga.space, outcome.candidates, np.arange(runs), jax.config.jax_enable_x64, trials
    )
    return Result(
        solution=rows.take(candidates.solutions(0), np.s_[:, 0]),
        value=signed(np.where(unknown, np.nan, value) if unknown.any() else value),
        feasible=feasible[:, 0],
        violation=violation,
        aux=outcome.aux,
        evaluations=evaluations,
        generations=columns["generation"][:, -1],
        stop_reason=np.where(all_failed, "failed", reasons),
        online=signed(online),
        offline=signed(offline),
        failed=failed,
        unrepaired=outcome.unrepaired.exact(),
        values=signed(as_floats(values)),
        history=History(columns | {name: signed(columns[name]) for name in ("best", "mean")}),
        maximize=maximize,
        candidates=candidates,
        error=error,
    )


def require_an_answer(results: list[Result]) -> None:
    """Raise if nothing that the objective gave could steer any of the runs."""
    count = sum(result.evaluations.sum() for result in results)
    tried = f"every one of the {count:,} solutions tried"
    if all(np.all(result.stop_reason == "failed") for result in results):
        raise ValueError(f"the objective or a constraint gave NaN for {tried}")
    worst = -np.inf if results[0].maximize else np.inf
    ended = any(result.stop_reason[0] not in ("interrupted", "callback") for result in results)
    if ended and all(np.all(result.feasible_value == worst) for result in results):
        raise ValueError(
            f"the objective gave {worst} for {tried} that met the constraints, so nothing steered "
            "the search. Say how far a solution is from being allowed, with `constraints=`"
        )
