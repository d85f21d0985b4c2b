"""Runs the steps of action.yml as GitHub's runner would."""

from __future__ import annotations

import json
import os
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
import yaml

from samples import OOM_LOG, ROOT, write_program

ACTION = yaml.safe_load((ROOT / "action.yml").read_text("utf-8"))
STEPS = ACTION["runs"]["steps"]
TRAIN = """
import argparse, sys
parser = argparse.ArgumentParser()
parser.add_argument("--batch-size", type=int)
if parser.parse_args().batch_size > 32:
    sys.exit(open("job.log").read())
"""


@dataclass
class Result:
    status: int
    log: str
    outputs: dict[str, str]
    summary: str

    @property
    def commands(self) -> list[str]:
        """The workflow commands that would take effect."""
        found, fence = [], None
        for line in map(str.lstrip, self.log.splitlines()):
            if fence:
                fence = None if line == fence else fence
            elif line.startswith("::stop-commands::"):
                fence = f"::{line.split('::')[2]}::"
            elif line.startswith("::") or "##[" in line:
                found.append(line)
        assert fence is None
        return found

    @property
    def levels(self) -> list[str]:
        return [command.split()[0].lstrip(":") for command in self.commands]


class Runner:
    def __init__(self, folder: Path, binary: Path) -> None:
        self.workspace, self.temp, self.bin = folder / "work space", folder / "temp", folder / "bin"
        for path in (self.workspace, self.temp, self.bin):
            path.mkdir()
        # The whole of PATH, so that no installed oomdoc or cargo is found.
        for tool in ("bash", "cat", "ln", "mkdir", "rm", "touch"):
            (self.bin / tool).symlink_to(shutil.which(tool))
        (self.bin / "python").symlink_to(sys.executable)
        (self.bin / "oomdoc").symlink_to(binary)
        (self.workspace / "job.log").write_text(OOM_LOG)
        (self.workspace / "train.py").write_text(TRAIN)

    def run(self, **given: str) -> Result:
        inputs = {name: spec.get("default", "") for name, spec in ACTION["inputs"].items()}
        inputs |= {name.replace("_", "-"): value for name, value in given.items()}
        assert inputs.keys() == ACTION["inputs"].keys()

        def expand(text: str) -> str:
            return re.sub(r"\$\{\{ inputs\.([\w-]+) }}", lambda match: inputs[match[1]], text)

        files = {name: self.temp / name for name in ("GITHUB_PATH", "GITHUB_OUTPUT", "GITHUB_STEP_SUMMARY")}
        for file in files.values():
            file.write_text("")
        folders = {"GITHUB_ACTION_PATH": ROOT, "GITHUB_WORKSPACE": self.workspace, "RUNNER_TEMP": self.temp}
        log = ""
        for step in STEPS:
            env = {name: str(path) for name, path in (files | folders).items()}
            env["PATH"] = os.pathsep.join([*files["GITHUB_PATH"].read_text().splitlines(), str(self.bin)])
            env |= {name: expand(value) for name, value in step.get("env", {}).items()}
            script = self.temp / "step.sh"
            script.write_text(expand(step["run"]))
            finished = subprocess.run(
                [step["shell"], "--noprofile", "--norc", "-eo", "pipefail", script],
                cwd=self.workspace / expand(step.get("working-directory", ".")),
                env=env,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
                timeout=60,
                check=False,
            )
            log += finished.stdout
            if finished.returncode:
                break
        outputs = dict(line.split("=", 1) for line in files["GITHUB_OUTPUT"].read_text().splitlines())
        return Result(finished.returncode, log, outputs, files["GITHUB_STEP_SUMMARY"].read_text("utf-8"))


@pytest.fixture
def runner(tmp_path: Path, binary: Path) -> Runner:
    if os.name == "nt":
        pytest.skip("its PATH is made of links to Unix tools")
    return Runner(tmp_path, binary)


def test_no_expression_is_pasted_into_a_script() -> None:
    assert STEPS
    assert [step["name"] for step in STEPS if "${{" in step["run"]] == []


@pytest.mark.parametrize("job", [{"logs": "job.log", "exit_code": "7"}, {"command": "cat job.log; exit 7"}])
def test_a_crash_is_annotated_and_keeps_its_status(runner: Runner, job: dict[str, str]) -> None:
    result = runner.run(**job, settings="batch_size=64\n\nseed=1\n", device_memory="24 GiB", reports="json=r.json")
    assert result.status == 7
    [annotation] = result.commands
    assert annotation.startswith("::error file=train.py,line=9,")
    assert result.outputs.keys() == ACTION["outputs"].keys()
    assert (result.outputs["outcome"], result.outputs["cause"]) == ("diagnosed", "batch-size")
    assert "batch_size: 64" in result.summary
    assert json.loads((runner.workspace / "r.json").read_text())["outcome"] == "diagnosed"


@pytest.mark.parametrize("job", [{"logs": "job.log", "exit_code": "0"}, {"command": "cat job.log"}])
def test_a_job_that_survived_stays_green(runner: Runner, job: dict[str, str]) -> None:
    result = runner.run(**job)
    assert (result.status, result.levels) == (0, ["warning"])


@pytest.mark.parametrize("exit_code", ["", "failure", "1", "256", "-9", "4294967296", "18446744073709551616"])
def test_only_exit_code_zero_passes(runner: Runner, exit_code: str) -> None:
    (runner.workspace / "job.log").write_text("epoch 1\n")
    assert runner.run(logs="job.log", exit_code=exit_code).status == 1


def test_logs_are_paths_or_globs(runner: Runner) -> None:
    folder = runner.workspace / "sub"
    folder.mkdir()
    names = ["run", "--help", "a [1].log", "rank 0.log", "rank 1.log"]
    for name in names:
        (folder / name).write_text(OOM_LOG)
    logs = "run\n--help\n\n  a [1].log\nrank *.log\n"
    result = runner.run(logs=logs, exit_code="1", working_directory="sub", reports="json=r.json")
    assert result.levels == ["error"]
    assert json.loads((folder / "r.json").read_text())["findings"][0]["occurrences"] == len(names)


@pytest.mark.parametrize(
    ("command", "status"),
    [
        ("python train.py --batch-size 8", 0),
        ("python train.py --batch-size 64 | cat", 1),
        ("python train.py --batch-size 64\necho done", 1),
        ("SIZE=5 bash -c 'exit $SIZE'", 5),
        ("exit 4", 4),
        ("no-such-program", 127),
        ("python 'unclosed", 2),
        ("kill -9 $$", 137),
    ],
)
def test_a_command_ends_as_a_run_step_would(runner: Runner, command: str, status: int) -> None:
    assert runner.run(command=command).status == status


def test_an_open_line_does_not_swallow_the_annotation(runner: Runner) -> None:
    assert runner.run(command="cat job.log; printf 50%% >&2; printf 50%%; exit 1").levels == ["error"]


def test_a_retry_changes_a_flag_only_with_leave(runner: Runner) -> None:
    command = 'python "$GITHUB_WORKSPACE/train.py" \\\n  --batch-size 64\n'
    assert runner.run(command=command, retry="2").status == 1
    result = runner.run(command=command, retry="2", allow_effect="experiment")
    assert result.status == 0
    assert "warning" in result.levels


@pytest.mark.parametrize("status", [0, 7])
@pytest.mark.parametrize("fault", ["absent", "crashes", "bad option"])
def test_a_fault_of_oomdoc_changes_no_result(runner: Runner, fault: str, status: int) -> None:
    if fault != "bad option":
        (runner.bin / "oomdoc").unlink()
    if fault == "crashes":
        write_program(runner.bin / "oomdoc", "exit 101")
    for job in ({"logs": "job.log", "exit_code": str(status)}, {"command": f"echo ran >> runs; exit {status}"}):
        result = runner.run(**job, device_memory="lots")
        assert (result.status, set(result.levels)) == (status, {"warning"})
    assert (runner.workspace / "runs").read_text() == "ran\n"


def test_a_report_never_replaces_the_script(runner: Runner) -> None:
    result = runner.run(command="python train.py --batch-size 8", reports="json=train.py")
    assert (result.status, result.levels) == (0, ["warning"])
    assert (runner.workspace / "train.py").read_text() == TRAIN


def test_a_missing_log_is_only_a_warning(runner: Runner) -> None:
    result = runner.run(logs="absent-*.log", exit_code="0")
    assert (result.status, result.levels) == (0, ["warning"])


@pytest.mark.parametrize("job", [{}, {"command": " \n"}, {"command": "true", "logs": "job.log"}])
def test_it_takes_a_command_or_logs(runner: Runner, job: dict[str, str]) -> None:
    result = runner.run(**job)
    assert (result.status, result.levels) == (2, ["error"])


def test_it_builds_itself_only_when_not_on_path(runner: Runner, binary: Path) -> None:
    calls = runner.temp / "calls"
    write_program(
        runner.bin / "cargo", f'echo "$PWD $*" >> "{calls}"; mkdir -p "$6/bin"; ln -s "{binary}" "$6/bin/oomdoc"'
    )
    assert runner.run(logs="job.log", exit_code="1").outputs["cause"] == "batch-size"
    assert not calls.exists()
    (runner.bin / "oomdoc").unlink()
    assert runner.run(logs="job.log", exit_code="1").outputs["cause"] == "batch-size"
    assert calls.read_text().startswith(f"{ROOT} install --locked --path . --root ")


@pytest.mark.parametrize("name", sorted(ACTION["inputs"].keys() - {"command", "working-directory"}))
@pytest.mark.parametrize(
    "text",
    [
        "$(touch injected) `touch injected`",
        "\"; touch injected; '; touch injected #",
        "x[$(touch injected)]",
        "--output=json=injected",
        "x\n::add-mask::injected\r::error::injected ##[error]injected",
    ],
)
def test_an_input_stays_text(runner: Runner, name: str, text: str) -> None:
    job = {"command": "exit 1"} if name in ("retry", "allow-effect") else {"logs": "job.log", "exit_code": "1"}
    result = runner.run(**{**job, name.replace("-", "_"): text})
    assert result.status == 1
    assert not (runner.workspace / "injected").exists()
    assert result.commands
    assert all(re.match(r"::(error|warning|notice) \S*title=oomdoc", command) for command in result.commands)


@pytest.mark.parametrize(("inspect", "lines"), [("true", 1), ("", 0)])
def test_inspect_puts_the_probe_in_the_job(runner: Runner, inspect: str, lines: int) -> None:
    result = runner.run(command="python -c 'raise MemoryError'", inspect=inspect)
    assert (result.status, result.log.count("\noomdoc-probe/1 ")) == (1, lines)
