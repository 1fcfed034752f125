"""Writing out the CUDA source of a planned kernel."""

import math
from collections.abc import Iterator, Sequence
from importlib import resources

from jaxga.kernel.graph import WARP
from jaxga.kernel.memory import Arena
from jaxga.kernel.program import Barrier, Buffer, Kind, Stage, Step, Switch, While
from jaxga.kernel.scalars import c_type
from jaxga.kernel.stages import Stages

ENTRY = "fused"


def source(stages: Stages, own_inputs: range, shared: Arena, workspace: Arena, threads: int) -> str:
    """Return a kernel that takes a pointer for each input, for each output and for the workspace.

    The outputs, the workspace and the inputs at the positions `own_inputs` have a row for each
    block.
    """

    def address(buffer: Buffer) -> str:
        if buffer.kind is Kind.SCRATCH:
            name, arena = ("shared", shared) if buffer in shared.offsets else ("spilled", workspace)
            return f"({c_type(buffer.dtype)}*)({name} + {arena.offsets.get(buffer, 0)})"
        common = buffer.kind is Kind.INPUT and stages.inputs[buffer] not in own_inputs
        return f"all_{buffer.name}" + ("" if common else f" + block * {buffer.size}")

    def pointer(buffer: Buffer) -> str:
        return f"{'const ' * (buffer.kind is Kind.INPUT)}{c_type(buffer.dtype)}*"

    def declaration(buffer: Buffer) -> str:
        if buffer.kind is not Kind.REGISTER:
            return f"{pointer(buffer)} const {buffer.name} = {address(buffer.owner)};"
        if buffer.merged is None:
            return f"{c_type(buffer.dtype)} {buffer.name} = 0;"
        return f"{c_type(buffer.dtype)}& {buffer.name} = {buffer.owner.name};"

    parameters = [
        f"{pointer(b)} __restrict__ all_{b.name}" for b in (*stages.inputs, *stages.outputs)
    ]
    body = [
        "extern __shared__ __align__(16) u8 shared[];",
        "const u64 block = blockIdx.x;",
        f"u8* const spilled = workspace + block * {workspace.bytes};",
        *map(declaration, sorted(stages.buffers, key=lambda buffer: buffer.merged is not None)),
        *_lines(stages.steps, threads),
    ]
    return "\n".join(
        [
            f"#define THREADS {threads}",
            resources.files(__package__).joinpath("prelude.cuh").read_text(),
            f'extern "C" __global__ void __launch_bounds__(THREADS, 1) {ENTRY}(',
            *(f"    {parameter}," for parameter in parameters),
            *_braced("    u8* workspace)", body),
            "",
        ]
    )


def _lines(steps: Sequence[Step], threads: int) -> Iterator[str]:
    first = 0
    for step in steps:
        match step:
            case Barrier():
                first = 0
                yield "__syncthreads();"
            case Stage(None, lines):
                yield from _braced("", lines)
            case Stage(int(count), lines):
                yield from _braced(f"EACH({count}, {first})", lines)
                first = (first + WARP * math.ceil(count / WARP)) % threads
            case While(condition, test, body):
                leave = f"if (!{condition.name}) break;"
                turn = [*_lines(test, threads), leave, *_lines(body, threads)]
                yield from _braced('_Pragma("unroll 1") while (true)', turn)
            case Switch(condition, blocks):
                for case, block in enumerate(blocks):
                    chosen = f"if ({condition.name} <= {case})" * (case < len(blocks) - 1)
                    yield from _braced(
                        f"{'else ' * (case > 0)}{chosen}", list(_lines(block, threads))
                    )


def _braced(head: str, lines: Sequence[str]) -> list[str]:
    return [f"{head.rstrip()} {{" if head else "{", *(f"  {line}" for line in lines), "}"]
