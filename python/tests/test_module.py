from __future__ import annotations

import gzip
import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import oomdoc
from samples import OOM_LOG, OOM_MESSAGE, ROOT, needs_sh, write_program


def python(*arguments: str, log: str = "") -> subprocess.CompletedProcess[str]:
    return subprocess.run([sys.executable, *arguments], input=log, capture_output=True, encoding="utf-8", check=False)


@pytest.mark.parametrize(
    "log",
    [OOM_LOG, OOM_LOG + "\udcff\n", OOM_LOG.encode(), OOM_LOG.encode("utf-16"), gzip.compress(OOM_LOG.encode())],
    ids=["str", "surrogate", "bytes", "utf-16", "gzip"],
)
def test_diagnoses_text_and_bytes(log: str | bytes) -> None:
    report = oomdoc.diagnose(log)
    assert (report["outcome"], report["findings"][0]["cause"]) == ("diagnosed", "batch-size")


@pytest.mark.parametrize(
    ("log", "outcome"),
    [
        ("", "no-failure"),
        ("epoch 1 done\n", "no-failure"),
        ("Traceback (most recent call last):\n  File \"a.py\", line 1, in <module>\nKeyError: 'x'\n", "other-failure"),
    ],
)
def test_other_outcomes_are_reports_too(log: str, outcome: str) -> None:
    assert oomdoc.diagnose(log)["outcome"] == outcome


def test_settings_become_current_values() -> None:
    change = oomdoc.diagnose(OOM_LOG, settings={"batch_size": 64})["findings"][0]["fixes"][0]["changes"][0]
    assert (change["current"], change["current_source"]) == (64, "user")


def test_the_command_gives_values_and_is_corrected() -> None:
    fix = oomdoc.diagnose(OOM_LOG, command="python train.py --batch-size 64")["findings"][0]["fixes"][0]
    assert fix["command"] == f"python train.py --batch-size {fix['changes'][0]['proposed']}"


def test_answers_move_an_open_finding_on() -> None:
    assert oomdoc.diagnose(OOM_MESSAGE)["findings"][0]["question"]["option"] == "--work"
    told = oomdoc.diagnose(OOM_MESSAGE, work="inference", model="Qwen/Qwen3-32B", program="transformers", step=0)
    assert (told["findings"][0]["cause"], told["findings"][0]["question"]) == ("model-size", None)
    for tried in ("batch_size=1", ["batch_size=1"]):
        assert oomdoc.diagnose(OOM_LOG, tried=tried)["findings"][0]["cause"] != "batch-size"


def test_exit_code_zero_means_that_the_job_survived() -> None:
    assert oomdoc.diagnose(OOM_LOG, exit_code=0)["findings"][0]["severity"] == "warning"


@pytest.mark.parametrize("size", ["24GiB", 24 << 30])
@pytest.mark.parametrize(
    ("option", "log"),
    [
        ("device_memory", "RESOURCE_EXHAUSTED: Out of memory while trying to allocate 53280000000 bytes.\n"),
        ("host_memory", "MemoryError: Unable to allocate 74.5 GiB for an array with shape (100000, 100000)\n"),
    ],
)
def test_sizes_are_text_or_bytes(option: str, log: str, size: str | int) -> None:
    memory = oomdoc.diagnose(log, **{option: size})["findings"][0]["memory"]
    assert 24 << 30 in (memory["total_bytes"], memory["limit_bytes"])


def test_a_bad_option_raises_with_the_reason() -> None:
    with pytest.raises(oomdoc.OomdocError, match=r"^invalid value 'lots'.*24GiB"):
        oomdoc.diagnose(OOM_LOG * 1000, device_memory="lots")


def test_a_binary_file_raises() -> None:
    with pytest.raises(oomdoc.OomdocError, match="not a log"):
        oomdoc.diagnose(bytes(range(256)) * 16)


def test_a_path_is_not_a_log() -> None:
    with pytest.raises(TypeError, match="str or bytes"):
        oomdoc.diagnose(Path("job.log"))


@needs_sh
@pytest.mark.parametrize(("code", "message"), [("exit 101", "status 101"), ("echo hello", "did not print a JSON")])
def test_a_broken_program_raises(code: str, message: str, tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("OOMDOC_BINARY", str(write_program(tmp_path / "oomdoc", code)))
    with pytest.raises(oomdoc.OomdocError, match=message):
        oomdoc.diagnose(OOM_LOG)


def test_a_missing_program_is_named(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("OOMDOC_BINARY", str(tmp_path / "absent"))
    with pytest.raises(oomdoc.OomdocError, match="absent, which is not a file"):
        oomdoc.diagnose(OOM_LOG)
    finished = python("-m", "oomdoc")
    assert finished.returncode == 2
    assert finished.stderr.startswith("oomdoc: OOMDOC_BINARY is")


@needs_sh
@pytest.mark.parametrize("site", ["lib/python3.11/site-packages", "."], ids=["prefix", "target"])
def test_finds_the_program_of_its_own_install(site: str, tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    shutil.copytree(ROOT / "python/oomdoc", tmp_path / site / "oomdoc")
    write_program(tmp_path / "bin/oomdoc", "echo found")
    monkeypatch.delenv("OOMDOC_BINARY")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / site))
    assert python("-m", "oomdoc").stdout == "found\n"


def test_the_module_is_the_command() -> None:
    finished = python("-m", "oomdoc", "--format", "json", log=OOM_LOG)
    assert finished.returncode == 1
    assert json.loads(finished.stdout) == oomdoc.diagnose(OOM_LOG)
    assert python("-m", "oomdoc", "run", "--", sys.executable, "-c", "raise SystemExit(7)").returncode == 7


def test_importing_does_not_need_ipython() -> None:
    assert python("-c", "import sys, oomdoc; print('IPython' in sys.modules)").stdout == "False\n"


def test_files_are_read_only_from_a_project_that_is_given(tmp_path, monkeypatch):
    (tmp_path / "train.py").write_text("DataLoader(rows, batch_size=96)\n")
    monkeypatch.chdir(tmp_path)
    log = "$ python train.py\nRuntimeError: CUDA out of memory. Tried to allocate 20.00 MiB"

    def site(**options):
        return oomdoc.diagnose(log, **options)["findings"][0]["fixes"][0]["changes"][0]["site"]

    assert (site(), site(project=tmp_path)) == (None, {"path": "train.py", "line": 1})


def test_fit_answers_or_names_what_is_missing() -> None:
    report = oomdoc.fit("vllm serve Qwen/Qwen3-8B", device="4090", settings={"context_length": 8192})
    assert (report["fit"]["verdict"], report["findings"]) == ("fits", [])
    with pytest.raises(oomdoc.OomdocError, match="--work"):
        oomdoc.fit(model="Qwen/Qwen3-8B", device_memory=24 << 30)
