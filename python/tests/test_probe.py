"""The probe, in jobs that really fail, with PyTorch on a CPU."""

from __future__ import annotations

import json
import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

from samples import ROOT

OPENING = "oomdoc-probe/1 "
RAISE = "raise MemoryError\n"
# No machine has this much, so it fails at once and needs no cap.
REFUSED = "torch.empty(1 << 58, dtype=torch.uint8)"
TRAINING = """
import torch
model = torch.nn.Sequential(torch.nn.Linear(256, 256), torch.nn.ReLU(), torch.nn.Linear(256, 1))
optimizer = torch.optim.Adam(model.parameters())
"""


@pytest.fixture
def run(tmp_path, binary):
    def run(code, *command, inspect=True, **variables):
        (tmp_path / "job.py").write_text(textwrap.dedent(code))
        wrapper = [binary, "run", "--inspect", "--no-project", "--output", "json=report.json", "--"] if inspect else []
        environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
        return subprocess.run(
            [*wrapper, sys.executable, *(command or ["job.py"])],
            cwd=tmp_path,
            env={**environment, "OMP_NUM_THREADS": "1", **variables},
            capture_output=True,
            text=True,
            timeout=300,
            check=False,
        )

    return run


def records(output):
    return [json.loads(line.partition(OPENING)[2]) for line in output.splitlines() if line.startswith(OPENING)]


def finding(folder):
    return json.loads((folder / "report.json").read_text())["findings"][0]


def test_one_traceback_has_three_causes(run, tmp_path):
    code = (ROOT / "fixtures/cpu-jobs/three_ways.py").read_text()
    tracebacks = set()
    for way, cause in {"fp16": "fp16-overflow", "cold": "sampling-parameters", "weights": "invalid-values"}.items():
        tracebacks.add(run(code, WAY=way).stderr.partition(OPENING)[0])
        assert (finding(tmp_path)["cause"], finding(tmp_path)["confidence"]) == (cause, "high")
    assert len(tracebacks) == 1


def test_memory_is_counted_by_role_and_by_holder_and_no_data_is_recorded(run):
    code = f"""{TRAINING}
history, by_patient, note = [], {{"Ada Lovelace": torch.full((999,), 1234.5)}}, "a private note"
config = {{"batch_size": 64, "dtype": "a private note"}}
for step in range(20):
    loss = model(torch.ones(64, 256)).sum()
    loss.backward(retain_graph=True)
    history.append(loss)
    optimizer.step()
del loss
{REFUSED}
"""
    [record] = records(run(code).stderr)
    weights = 4 * (256 * 256 + 256 + 256 + 1)
    assert (record["roles"]["weights"], record["roles"]["gradients"]) == (weights, weights)
    assert record["roles"]["optimizer"] == pytest.approx(2 * weights, abs=64)
    # Each step keeps its input and the ReLU's output.
    assert record["roles"]["graph"] == pytest.approx(20 * 2 * 4 * 64 * 256, rel=0.01)
    assert [record["holders"][0][key] for key in ("name", "count", "passes")] == ["history", 20, 20]
    assert record["settings"][0] == ["batch_size", 64, "dict"]
    assert [word for word in ("Lovelace", "private", "1234") if word in json.dumps(record)] == []


@pytest.mark.parametrize(
    "code",
    [
        "import sys; print(sys.path, sorted({'torch', 'numpy', 'jax', 'json'} & sys.modules.keys()))",
        "import sys; sys.exit(7)",
        "import sys; sys.exit('a message')",
        "{}['key']",
        "try:\n    raise MemoryError\nexcept MemoryError:\n    print('caught')",
        "import sys\ntry:\n    raise MemoryError\nexcept MemoryError:\n    sys.exit(0)",
    ],
)
def test_other_jobs_run_as_they_would_alone(run, code):
    alone, inspected = run(code, inspect=False), run(code)
    assert (inspected.returncode, inspected.stdout) == (alone.returncode, alone.stdout)
    assert inspected.stderr.startswith(alone.stderr)
    assert OPENING not in inspected.stderr


def test_the_traceback_and_the_status_stay_and_none_of_the_jobs_code_runs(run):
    code = """
    class Touchy:
        def __getattribute__(self, name):
            print("touched", name)
            raise SystemExit(9)
    config, loop = Touchy(), []
    loop.append(loop)
    raise MemoryError
    """
    alone, inspected = run(code, inspect=False), run(code)
    assert (inspected.returncode, inspected.stdout) == (alone.returncode, "")
    assert inspected.stderr.startswith(alone.stderr + OPENING)


def test_it_works_beside_a_sitecustomize_and_an_exception_hook(run, tmp_path):
    (tmp_path / "site").mkdir()
    (tmp_path / "site/sitecustomize.py").write_text("import sys\nsys.excepthook = lambda *_: print('own hook')\n")
    finished = run(RAISE, PYTHONPATH=str(tmp_path / "site"))
    assert (finished.returncode, finished.stdout, len(records(finished.stderr))) == (1, "own hook\n", 1)


def test_a_handler_that_exits_is_a_death_too(run):
    finished = run("import sys\ntry:\n    raise MemoryError\nexcept MemoryError:\n    sys.exit(4)")
    assert (finished.returncode, len(records(finished.stderr))) == (4, 1)


@pytest.mark.parametrize("inspect", [False, True])
def test_install_prints_one_line(run, inspect):
    code = f"import oomdoc\noomdoc.install()\noomdoc.install()\n{RAISE}"
    assert len(records(run(code, inspect=inspect, PYTHONPATH=str(ROOT / "python")).stderr)) == 1


def test_each_failed_test_has_its_own_line(run):
    code = "def test_a():\n    batch_size = 8\n    raise MemoryError\ndef test_b():\n    assert 1 == 2\n"
    [record] = records(run(code, "-m", "pytest", "job.py").stdout)
    assert record["settings"] == [["batch_size", 8, ""]]


def test_a_rank_prints_its_line_and_the_launcher_does_not(run):
    launcher = ["-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1", "job.py"]
    [record] = records(run(f"{TRAINING}{REFUSED}", *launcher).stderr)
    assert record["has_optimizer"]


def test_no_value_is_read_after_a_device_side_assert(run):
    [dead] = records(run(f"{TRAINING}raise RuntimeError('CUDA error: device-side assert triggered')").stderr)
    [alive] = records(run(f"{TRAINING}raise RuntimeError('the loss is nan')").stderr)
    assert (dead.get("finite"), alive["finite"]) == (None, {"weights": "finite"})


def test_what_was_found_is_kept_when_time_runs_out(run, tmp_path: Path):
    code = f"""{TRAINING}
import time
batch_size, ticks = 8, iter([0.0] * 30)
time.monotonic = lambda: next(ticks, 10.0)
{REFUSED}
"""
    [record] = records(run(code).stderr)
    assert ["batch_size", 8] in [setting[:2] for setting in record["settings"]]
    assert "roles" not in record


def test_exit_can_be_pickled_and_does_not_bind(run):
    code = """
    import copy, multiprocessing, pickle, sys
    class Tool:
        leave = sys.exit
    if __name__ == "__main__":
        assert pickle.loads(pickle.dumps(sys.exit)) is copy.deepcopy(sys.exit) is sys.exit
        child = multiprocessing.get_context("spawn").Process(target=sys.exit, args=(3,))
        child.start()
        child.join()
        Tool().leave(child.exitcode + 1)
    """
    assert [run(code, inspect=inspect).returncode for inspect in (False, True)] == [4, 4]
