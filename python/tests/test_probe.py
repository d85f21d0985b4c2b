"""The probe, in jobs that really fail, with PyTorch on a CPU."""

from __future__ import annotations

import ast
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
# One rank of eight, with no others and no network.
SHARDED = """
import torch
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard
from torch.testing._internal.distributed.fake_pg import FakeStore
torch.distributed.init_process_group("fake", rank=0, world_size=8, store=FakeStore())
mesh = init_device_mesh("cpu", (8,))
model = torch.nn.Sequential(*(torch.nn.Linear(256, 256, bias=False) for _ in range(4)))
for module in (*model, model):
    fully_shard(module, mesh=mesh)
optimizer = torch.optim.Adam(model.parameters())
"""
# What the probe meets in PyTorch 1.13. The last line holds for 2.1 too.
AS_PYTORCH_1 = """
import torch
class Absent:
    def __get__(self, *_):
        raise AttributeError
torch.Tensor._storage, torch.Tensor.untyped_storage = torch.Tensor.untyped_storage, Absent()
def _call_impl(self, *input, **kwargs):
    return self.forward(*input, **kwargs)
torch.nn.Module._call_impl = _call_impl
del torch._C._autograd.SavedTensor.data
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
            encoding="utf-8",
            timeout=300,
            check=False,
        )

    return run


@pytest.fixture
def probed(run):
    """The record of a job that installs the probe itself, prints nothing and dies of an exception."""

    def probed(*parts):
        code = "\n".join(map(textwrap.dedent, ["import oomdoc; oomdoc.install()", *parts]))
        finished = run(code, inspect=False, PYTHONPATH=str(ROOT / "python"))
        assert (finished.returncode, finished.stdout) == (1, ""), finished.stderr
        [record] = records(finished.stderr)
        return record

    return probed


def records(output):
    return [json.loads(line.partition(OPENING)[2]) for line in output.splitlines() if line.startswith(OPENING)]


def finding(folder):
    return json.loads((folder / "report.json").read_bytes())["findings"][0]


def test_one_traceback_has_three_causes(run, tmp_path):
    code = (ROOT / "fixtures/cpu-jobs/three_ways.py").read_text()
    tracebacks = set()
    for way, cause in {"fp16": "fp16-overflow", "cold": "sampling-parameters", "weights": "invalid-values"}.items():
        tracebacks.add(run(code, WAY=way).stderr.partition(OPENING)[0])
        assert (finding(tmp_path)["cause"], finding(tmp_path)["confidence"]) == (cause, "high")
    [traceback] = tracebacks
    assert "Traceback" in traceback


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
    assert (inspected.returncode, inspected.stdout) == (1, "")
    assert alone.stderr.endswith("MemoryError\n")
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


def test_fsdp2_state_is_this_ranks_shards(probed):
    record = probed(SHARDED, "model(torch.ones(2, 256)).sum().backward()", "optimizer.step()", REFUSED)
    shards = 4 * 4 * 256 * 256 // 8
    roles = {"weights": shards, "gradients": shards, "optimizer": 2 * shards, "graph": 0, "rest": 0}
    assert record["roles"] == pytest.approx(roles, abs=128)
    assert record["at_update"] == {"gradients": shards, "optimizer": 2 * shards}
    assert record["largest"][0] == {"name": "(weights)", "dtype": "float32", "shape": [32, 256]}


def test_fsdp2_shows_how_far_the_pass_had_come(probed):
    record = probed(SHARDED, f"model[2].forward = lambda x: {REFUSED}", "model(torch.ones(2, 256))")
    assert record["reached"] == 0.75


@pytest.mark.parametrize(("value", "finite"), [("nan", {"weights": "nan"}), ("1", None)])
def test_a_shard_proves_only_nan_and_a_freed_weight_is_not_read(probed, value, finite):
    code = f"""
    model(torch.ones(2, 256)).sum().backward()
    model[0].weight.detach().to_local().fill_(float("{value}"))
    raise RuntimeError("the loss is nan")
    """
    assert probed(SHARDED, code).get("finite") == finite


def test_a_quantised_weight_counts_as_its_parts(probed):
    code = """
    import torch
    class Quantised(torch.Tensor):
        def __new__(cls, codes, scales):
            wrapper = torch.Tensor._make_wrapper_subclass(cls, codes.shape, dtype=scales.dtype)
            wrapper.codes, wrapper.scales = codes, scales
            return wrapper
        @classmethod
        def __torch_dispatch__(cls, function, types, args, kwargs=None):
            return cls(args[0].codes, args[0].scales)
    weight = torch.nn.Parameter(Quantised(torch.ones(256, 256, dtype=torch.int8), torch.ones(256)), False)
    """
    roles = probed(code, REFUSED)["roles"]
    assert (roles["weights"], roles["rest"]) == (256 * 256 + 4 * 256, 0)


def test_weights_in_one_flat_block_count_once(probed):
    code = "optimizer = torch.optim.SGD([torch.nn.Parameter(row) for row in torch.ones(8, 100)], lr=1)"
    assert probed("import torch", code, REFUSED)["at_update"]["gradients"] == 4 * 8 * 100


def test_a_holder_can_be_a_slot(probed):
    code = """
    import torch
    class Log:
        __slots__ = ("outputs", "unset")
    log = Log()
    log.outputs = [torch.ones(100) for _ in range(3)]
    """
    [holder] = probed(code, REFUSED)["holders"]
    assert (holder["name"], holder["bytes"]) == ("log.outputs", 1200)


def test_an_older_pytorch_shows_the_same_leak(probed):
    code = """
    class Square(torch.autograd.Function):
        @staticmethod
        def forward(context, x):
            context.save_for_backward(x)
            return x * x
    history = [model(Square.apply(torch.ones(64, 256, requires_grad=True))).sum() for _ in range(20)]
    """
    old, new = (probed(version, TRAINING, code, REFUSED) for version in (AS_PYTORCH_1, ""))
    assert (old["holders"], old["roles"]) == (new["holders"], new["roles"])
    assert old["holders"][0]["bytes"] == 20 * (3 * 4 * 64 * 256 + 4)


@pytest.mark.parametrize("version", [AS_PYTORCH_1, ""], ids=["old", "new"])
def test_no_saved_tensor_is_recomputed(probed, version):
    code = """
    with torch.autograd.graph.saved_tensors_hooks(lambda tensor: None, lambda _: print("recomputed")):
        loss = model(torch.ones(64, 256)).sum()
    """
    assert probed(version, TRAINING, code, REFUSED)["roles"]["graph"] == 4


def test_an_older_pytorch_shows_a_nan_input(probed):
    code = """
    model.forward = lambda x: torch.distributions.Categorical(logits=x)
    model(torch.full((2, 256), float("nan")))
    """
    record = probed(AS_PYTORCH_1, TRAINING, code)
    assert (record["input"]["shape"], record["finite"]["inputs"]) == ([2, 256], "nan")


def test_generics_that_python_3_8_lacks_stand_only_in_annotations():
    """Ruff holds the probe to an old Python's syntax, but lets `Alias = tuple[str, int]` pass."""
    generics = {"dict", "list", "set", "frozenset", "tuple", "type", "deque", "Counter"}
    generics |= {"Callable", "Collection", "Iterable", "Iterator", "Mapping", "Sequence"}
    paths = list((ROOT / "python/oomdoc/_probe").glob("*.py"))
    assert paths
    for path in paths:
        tree = ast.parse(path.read_bytes())
        for node in ast.walk(tree):
            node.annotation = node.returns = None
        subscripted = {ast.unparse(node.value) for node in ast.walk(tree) if isinstance(node, ast.Subscript)}
        assert not subscripted & generics, path.name
