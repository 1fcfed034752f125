import gc
import os

import jax
import matplotlib
import pytest
from hypothesis import settings

from jaxga.base import devices

gc.set_threshold(50_000, 20, 100)  # JAX's caches make each full collection slow
matplotlib.use("Agg")
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")

# Most tests compile much and compute little, so they skip LLVM's optimiser.
_FLAGS = [
    "--xla_backend_optimization_level=0",
    "--xla_llvm_disable_expensive_passes=true",
    os.environ.get("XLA_FLAGS", ""),
]
if jax.__version_info__ < (0, 11):
    _FLAGS.append("--xla_cpu_use_fusion_emitters=false")
os.environ["XLA_FLAGS"] = " ".join(_FLAGS).strip()
# JAX's CUDA plugin can compile with no card and none of the libraries that it would look for.
os.environ.setdefault("JAX_SKIP_CUDA_CONSTRAINTS_CHECK", "1")
jax.config.update("jax_traceback_in_locations_limit", 0)


@pytest.fixture
def optimized(monkeypatch):
    """Compile searches as users get them: for a promise of identical bits, or a long run."""
    jax.devices()  # this process reads the flags now, and those that it starts get none
    monkeypatch.delenv("XLA_FLAGS")
    monkeypatch.setitem(devices._CPU_OPTIONS, "xla_backend_optimization_level", 3)
    monkeypatch.setitem(devices._CPU_OPTIONS, "xla_llvm_disable_expensive_passes", False)
    if jax.__version_info__ < (0, 11):
        monkeypatch.setitem(devices._CPU_OPTIONS, "xla_cpu_use_fusion_emitters", True)
