"""Fitting the runs of one algorithm into memory."""

import dataclasses
from typing import NamedTuple

from jaxga.running import memory
from jaxga.running.compiled.layout import Layout, in_even_waves, lay_out
from jaxga.running.compiled.program import Program, compile_program
from jaxga.running.search import Search


class Plan(NamedTuple):
    """A program that fits, how many calls of it fit at once, and the bytes of all runs' states."""

    layout: Layout
    program: Program
    calls_at_once: int
    state_bytes: int


def plan(search: Search, runs: int, fused: bool | None) -> Plan:
    layout, room = lay_out(search, runs), memory.on_device()
    depth, program = layout.depth, compile_program(search, layout, fused)
    while layout.vectorized and layout.depth > 1 and program.scratch + program.held > room:
        fitting = layout.depth * room // (program.scratch + program.held)
        layout = dataclasses.replace(layout, depth=in_even_waves(depth, fitting))
        program = compile_program(search, layout, fused)
    memory.require_room_for_one_run(program.scratch + program.held // layout.depth)
    spare = memory.spare_on_host(runs, program.state_bytes)
    at_once = max(spare // (program.scratch + 1), 1) if layout.threaded else 1
    return Plan(layout, program, at_once, runs * program.state_bytes)
