"""Genetic algorithms in pure-functional JAX that keep populations diverse."""

from jaxga import presets, problems
from jaxga.analysis.history import History
from jaxga.analysis.result import Result
from jaxga.analysis.study import Study
from jaxga.base.pytree import static
from jaxga.engine.algorithm import Algorithm
from jaxga.engine.ga import GA
from jaxga.engine.islands import Islands
from jaxga.engine.state import State
from jaxga.members import diversity
from jaxga.members.evaluation import Evaluation
from jaxga.members.population import Children, Population
from jaxga.members.scores import Scores
from jaxga.objectives import Chunked, Constrained, External, Moving, Noisy, Sharded
from jaxga.operators import crossover, mutation, selection, survival
from jaxga.operators.adaptive import Adaptive
from jaxga.operators.clearing import Clearing
from jaxga.operators.differential import Differential
from jaxga.operators.refine import Refine
from jaxga.operators.restart import Restart
from jaxga.operators.uniqueness import Uniqueness
from jaxga.operators.variation import Breed, Variation
from jaxga.running.ask_tell import AskTell
from jaxga.running.entries import compare, maximize, minimize
from jaxga.running.explanation import Explanation, explain
from jaxga.spaces import BinaryCoded, Bits, Choice, Integer, Permutation, Real, Space
from jaxga.storage.archive import CheckpointError

__all__ = [
    "GA",
    "Adaptive",
    "Algorithm",
    "AskTell",
    "BinaryCoded",
    "Bits",
    "Breed",
    "CheckpointError",
    "Children",
    "Choice",
    "Chunked",
    "Clearing",
    "Constrained",
    "Differential",
    "Evaluation",
    "Explanation",
    "External",
    "History",
    "Integer",
    "Islands",
    "Moving",
    "Noisy",
    "Permutation",
    "Population",
    "Real",
    "Refine",
    "Restart",
    "Result",
    "Scores",
    "Sharded",
    "Space",
    "State",
    "Study",
    "Uniqueness",
    "Variation",
    "compare",
    "crossover",
    "diversity",
    "explain",
    "maximize",
    "minimize",
    "mutation",
    "presets",
    "problems",
    "selection",
    "static",
    "survival",
]
