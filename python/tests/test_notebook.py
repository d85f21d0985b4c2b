"""The extension, in a real kernel."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import pytest
from jupyter_client.manager import KernelManager

from samples import OOM_MESSAGE, needs_sh, write_program

# A cell's outputs in order: ("error", the exception's name), or a stream's name and text.
Cell = Callable[[str], list[tuple[str, str]]]

CRASH = f"raise RuntimeError({OOM_MESSAGE!r})"
ONLY_THE_TRACEBACK = [("error", "RuntimeError")]


@pytest.fixture
def cell(tmp_path_factory: pytest.TempPathFactory, monkeypatch: pytest.MonkeyPatch) -> Iterator[Cell]:
    home = tmp_path_factory.mktemp("kernel")
    for variable in ("IPYTHONDIR", "JUPYTER_DATA_DIR"):
        monkeypatch.setenv(variable, str(home))
    # Windows has no such sockets, and on macOS a temporary folder's path can be too long for one.
    sockets = {"transport": "ipc", "ip": str(home / "socket")} if sys.platform == "linux" else {}
    manager = KernelManager(**sockets, connection_file=str(home / "kernel.json"))
    manager.start_kernel(cwd=str(home))
    client = manager.client()

    def run(code: str) -> list[tuple[str, str]]:
        outputs = []

        def collect(message: dict[str, Any]) -> None:
            content = message["content"]
            if message["msg_type"] == "error":
                outputs.append(("error", content["ename"]))
            elif message["msg_type"] == "stream":
                outputs.append((content["name"], content["text"]))

        client.execute_interactive(code, output_hook=collect, stop_on_error=False, timeout=60)
        return outputs

    try:
        client.start_channels()
        client.wait_for_ready(timeout=120)
        assert run("%load_ext oomdoc") == []
        yield run
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)


def test_the_diagnosis_follows_the_traceback_until_unloaded(cell: Cell) -> None:
    for magic in ("pass", "%reload_ext oomdoc"):
        assert cell(magic) == []
        error, (stream, text) = cell(CRASH)
        assert (error, stream) == (("error", "RuntimeError"), "stdout")
        assert "What was the job doing?" in text
        assert "2.00 GiB" in text
    assert cell("%unload_ext oomdoc") == []
    assert cell(CRASH) == ONLY_THE_TRACEBACK


def test_other_cells_are_left_alone(cell: Cell) -> None:
    assert cell("x = 1") == []
    assert cell("{}['x']") == [("error", "KeyError")]
    assert cell("def") == [("error", "SyntaxError")]
    assert cell("raise KeyboardInterrupt") == [("error", "KeyboardInterrupt")]


@needs_sh
def test_a_fault_of_oomdoc_leaves_the_traceback_alone(cell: Cell, tmp_path: Path) -> None:
    for program in (write_program(tmp_path / "broken", "echo broken; exit 101"), tmp_path / "absent"):
        assert cell(f"import os; os.environ['OOMDOC_BINARY'] = {str(program)!r}") == []
        assert cell(CRASH) == ONLY_THE_TRACEBACK
    outputs = cell("%reload_ext oomdoc")
    assert {stream for stream, _ in outputs} == {"stderr"}
    assert "not a file" in "".join(text for _, text in outputs)


def test_the_cells_that_have_run_give_the_settings(cell: Cell):
    cell("batch_size = 96")
    assert "batch_size: 96 →" in "".join(text for _, text in cell(CRASH))


def test_the_probe_gives_a_setting_that_no_cell_spells_out(cell: Cell):
    cell("batch_size = len(str(10**95))")
    assert "batch_size: 96 →" in "".join(text for _, text in cell(CRASH))
