#!/usr/bin/env python3
"""Runs jobs that really crash under `oomdoc run --retry`, and prints a Markdown table of what came of each.

FOLDER holds the jobs' scripts and `jobs.json`, a list of objects with these keys:

  name, failing_argv      the job
  cap.bytes               optional: its limit on the data segment (RLIMIT_DATA)
  env                     optional: the name of the Python environment that it needs (see --env)
  flag                    optional: the option that cures it
  largest_passing_value   optional: that option's largest value that passes under the cap
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

Json = dict[str, Any]
DEFAULT_CAP = 64 << 30
SECONDS_PER_JOB = 400
# Threads would add stacks and arenas that count toward the cap, and vary with the machine.
STEADY = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "PYTHONUNBUFFERED": "1", "GLOO_SOCKET_IFNAME": "lo"}


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("binary", type=lambda path: Path(path).resolve())
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", help="the jobs to run; all by default")
    parser.add_argument("--env", action="append", default=[], metavar="NAME=PREFIX", help="a Python environment")
    parser.add_argument("--cap-gib", type=float, help="this cap for every job, in place of its own")
    parser.add_argument("--retry", default="3")
    parser.add_argument("--keep", type=Path, help="a folder for each job's output and reports")
    return parser.parse_intermixed_args()


def run(job: Json, args: argparse.Namespace, workspace: Path, kept: Path) -> Json:
    cap = int(args.cap_gib * 2**30) if args.cap_gib else job.get("cap", {}).get("bytes", DEFAULT_CAP)
    prefixes = dict(pair.split("=", 1) for pair in args.env)
    variables = os.environ | STEADY
    if prefix := prefixes.get(job.get("env")):
        variables["PATH"] = f"{prefix}/bin{os.pathsep}{variables['PATH']}"
    report = kept / f"{job['name']}.json"
    command = [
        *("timeout", "--kill-after=10", str(SECONDS_PER_JOB), "prlimit", f"--data={cap}", "--core=0"),
        *(args.binary, "run", "--retry", args.retry, "--allow-effect", "experiment", "--output", f"json={report}"),
        *("--", *job["failing_argv"]),
    ]
    with report.with_suffix(".log").open("wb") as log:
        subprocess.run(
            command, cwd=workspace, env=variables, stdin=subprocess.DEVNULL, stdout=log, stderr=log, check=False
        )
    result: Json = json.loads(report.read_text()) if report.exists() else {"attempts": []}
    return result


def has_passed(report: Json) -> bool:
    return bool(report["attempts"]) and report["attempts"][-1]["exit_status"] == 0


def row(job: Json, report: Json, has_own_cap: bool) -> str:
    attempts = report["attempts"]
    changes = {change["parameter"]: change["proposed"] for attempt in attempts for change in attempt["changes"]}
    value, largest = changes.get(job.get("flag")), job.get("largest_passing_value")
    share = f"{value / largest:.0%}" if isinstance(value, int) and isinstance(largest, int) else ""
    cells = [
        job["name"],
        (attempts[0]["cause"] or "none") if attempts else "timed out",
        f"passed on retry {len(attempts) - 1}" if has_passed(report) else "failed",
        ", ".join(f"`{name}` {proposed}" for name, proposed in changes.items()),
        share if has_own_cap else "",
    ]
    return f"| {' | '.join(cells)} |"


def main() -> int:
    args = arguments()
    jobs = [
        job
        for job in json.loads((args.folder / "jobs.json").read_text())
        if job["name"] in args.names or not args.names
    ]
    print("| Job | Cause | Result | Changed | Of the largest that passes |\n|---|---|---|---|---|")
    all_passed = True
    with tempfile.TemporaryDirectory() as scratch:
        workspace = shutil.copytree(args.folder, Path(scratch, "jobs"))
        workspace.chmod(0o700)
        kept = (args.keep or Path(scratch, "kept")).resolve()
        kept.mkdir(parents=True, exist_ok=True)
        for job in jobs:
            report = run(job, args, workspace, kept)
            all_passed &= has_passed(report)
            print(row(job, report, has_own_cap=not args.cap_gib), flush=True)
    return 0 if all_passed else 1


if __name__ == "__main__":
    sys.exit(main())
