"""Finds the program and runs it."""

from __future__ import annotations

import os
import subprocess
import sysconfig
from collections.abc import Sequence
from pathlib import Path

NO_FAILURE, DIAGNOSED, OTHER_FAILURE = 0, 1, 3


class OomdocError(Exception):
    """The `oomdoc` program is missing, or could not do its work."""


def find() -> str:
    """The program's path. PATH is not searched: it may hold another version, or omit a kernel's environment."""
    override = os.environ.get("OOMDOC_BINARY")
    if override:
        if not os.path.isfile(override):
            raise OomdocError(f"OOMDOC_BINARY is {override}, which is not a file")
        return os.path.abspath(override)
    folders = _script_folders()
    for folder in folders:
        path = folder / ("oomdoc.exe" if os.name == "nt" else "oomdoc")
        if os.path.isfile(path):
            return str(path)
    raise OomdocError(
        f"cannot find the oomdoc program in {', '.join(map(str, folders))}: "
        "reinstall the package, or set OOMDOC_BINARY to the program's path"
    )


def _script_folders() -> list[Path]:
    site = Path(__file__).absolute().parent.parent
    # Beside this package first, so that module and program come from one install: --user, --prefix or --target.
    if site.name not in ("site-packages", "dist-packages"):
        own = [site / "bin"]
    elif os.name == "nt":
        own = [site.parent / "Scripts", site.parent.parent / "Scripts"]
    else:
        own = [site.parent.parent.parent / "bin"]
    return list(dict.fromkeys([*own, Path(sysconfig.get_path("scripts"))]))


def analyse(
    log: str | bytes, options: Sequence[str], timeout: float | None = None
) -> subprocess.CompletedProcess[bytes]:
    """Feed a log to the program, and raise unless it gave a report."""
    program = find()
    # Text read with `surrogateescape` is not valid UTF-8.
    data = log.encode(errors="replace") if isinstance(log, str) else log
    try:
        finished = subprocess.run([program, *options], input=data, capture_output=True, timeout=timeout, check=False)
    except (OSError, ValueError, subprocess.TimeoutExpired) as error:
        raise OomdocError(f"cannot run {program}: {error}") from error
    if finished.returncode not in (NO_FAILURE, DIAGNOSED, OTHER_FAILURE):
        # The first paragraph is the reason; the rest points to `--help`.
        reason = finished.stderr.decode(errors="replace").strip().split("\n\n")[0]
        reason = reason.removeprefix("error: ").removeprefix("oomdoc: ")
        raise OomdocError(reason or f"{program} ended with status {finished.returncode}")
    return finished
