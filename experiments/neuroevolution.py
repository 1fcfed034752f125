"""A small network that balances a pole: weights as a pytree, and a noisy objective."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import matplotlib.pyplot as plt
import numpy as np
from jax import Array
from matplotlib.figure import Figure

import jaxga
from experiments import jaxga_support as support
from jaxga.problems import cart_pole

HIDDEN, EPISODES, FRESH_STARTS = 8, 4, 50
TEMPLATE = {"hidden": {"w": np.zeros((4, HIDDEN)), "b": np.zeros(HIDDEN)}, "out": np.zeros(HIDDEN)}


def policy(weights: Any, state: Array) -> Array:
    return jnp.tanh(state @ weights["hidden"]["w"] + weights["hidden"]["b"]) @ weights["out"]


@jax.jit
def play(keys: Array, weights: Any) -> tuple[Array, Array]:
    return jax.vmap(lambda key: cart_pole.episode(key, partial(policy, weights)))(keys)


def reward(key: Array, weights: Any) -> Array:
    """A point for each step held, less near the edges: that ranks policies that never drop it."""
    states, held = play(jax.random.split(key, EPISODES), weights)
    position, angle = states[..., 0] / cart_pole.TRACK_LIMIT, states[..., 2] / cart_pole.ANGLE_LIMIT
    return jnp.sum(held * (1 - (abs(position) + abs(angle)) / 2)) / EPISODES


def solve(runs: int, evaluations: int, seed: int) -> jaxga.Result:
    space = jaxga.Real.like(TEMPLATE, -2, 2)
    return jaxga.maximize(jaxga.Noisy(reward), space, runs=runs, evaluations=evaluations, key=seed)


def draw(result: jaxga.Result, states: Array) -> Figure:
    figure, (curve, angles) = plt.subplots(1, 2, figsize=(10, 4), layout="constrained")
    result.plot("mean", ax=curve)
    curve.set(ylabel="Mean reward of the population", yscale="linear")
    curve.set_title(f"Median and middle half of {len(result)} runs", loc="left", size="medium")
    angles.plot(np.degrees(states[..., 2].T), color="#0072B2", linewidth=0.5, alpha=0.4)
    angles.set(xlabel="Step", ylabel="Pole's angle in degrees (it falls at 12)", ylim=(-12, 12))
    angles.set_title(f"The best run on {FRESH_STARTS} fresh starts", loc="left", size="medium")
    return figure


def main(arguments: Sequence[str] | None = None) -> None:
    flags = support.command("neuroevolution", __doc__, runs=5, evaluations=10_000).parse_args(
        arguments
    )
    result = solve(flags.runs, flags.evaluations, flags.seed)
    fresh = jax.random.split(jax.random.key(flags.seed + 1), FRESH_STARTS)
    held = [int(play(fresh, run.solution)[1][:, -1].sum()) for run in result]
    print(f"{result}\n\nOf {FRESH_STARTS} fresh starts, held for all {cart_pole.EPISODE} steps:")
    print(f"  {held} by run; median {np.median(held):g}\n")
    states, _ = play(fresh, result.best_run.solution)
    support.save_figure(draw(result, states), flags.out / "neuroevolution.png")


if __name__ == "__main__":
    support.run(main)
