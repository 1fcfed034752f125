import sys

from benchmarks import speed
from benchmarks.workloads import WORKLOADS


def test_a_missing_peer_is_named_and_ours_still_run(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "evosax", None)
    contenders = speed.contenders(WORKLOADS["paper"])
    assert "evosax is not installed: skipped" in capsys.readouterr().out
    assert all(name.startswith("jaxga") for name in contenders)
    assert contenders["jaxga with evosax's operators"]().history.best.shape == (16, 501)
