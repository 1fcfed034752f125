"""Genetic algorithms in pure-functional JAX that keep populations diverse."""

from jaxga import diversity, presets, problems
from jaxga.analysis.history import History
from jaxga.analysis.result import Result
from jaxga.analysis.study import Study
from jaxga.base.pytree import static
from jaxga.ga import GA
from jaxga.islands import Islands
from jaxga.objectives import Chunked, Constrained, External, Moving, Noisy, Sharded
from jaxga.operators import crossover, mutation, selection, survival
from jaxga.operators.adaptive import Adaptive
from jaxga.operators.clearing import Clearing
from jaxga.operators.differential import Differential
from jaxga.operators.refine import Refine
from jaxga.operators.restart import Restart
from jaxga.operators.uniqueness import Uniqueness
from jaxga.operators.variation import Breed, Variation
from jaxga.population import Children, Population
from jaxga.running.archive import CheckpointError
from jaxga.running.ask_tell import AskTell
from jaxga.running.optimize import compare, maximize, minimize
from jaxga.scores import Scores
from jaxga.spaces import BinaryCoded, Bits, Choice, Integer, Permutation, Real, Space
from jaxga.state import State

__all__ = [
    "GA",
    "Adaptive",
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
    "maximize",
    "minimize",
    "mutation",
    "presets",
    "problems",
    "selection",
    "static",
    "survival",
]
