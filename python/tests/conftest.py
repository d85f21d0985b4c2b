import os
from pathlib import Path

import pytest

from samples import ROOT


@pytest.fixture(autouse=True)
def binary(monkeypatch: pytest.MonkeyPatch) -> Path:
    """The program under test, with this checkout's package importable by child processes."""
    built = ROOT / "target/debug" / ("oomdoc.exe" if os.name == "nt" else "oomdoc")
    path = Path(os.environ.get("OOMDOC_BINARY") or built).absolute()
    if not path.is_file():
        pytest.exit(f"{path} is missing: run `cargo build`, or set OOMDOC_BINARY", returncode=2)
    monkeypatch.setenv("OOMDOC_BINARY", str(path))
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "python"))
    return path
