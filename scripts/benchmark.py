#!/usr/bin/env python3
"""Times the oomdoc command beside a baseline, and prints a Markdown table. Needs ripgrep and GNU time.

Each input is written to a temporary folder, so it is read from the page cache. The two commands take turns, and the
medians are compared.
"""

import argparse
import itertools
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import large_checkpoints
import large_snapshot

CORPUS = Path(__file__).resolve().parent.parent / "fixtures" / "corpus"
CRASH = (CORPUS / "cpu-runs" / "hf-trainer-cpu-backward.log").read_bytes()
# What it takes to find the failures that oomdoc knows by searching: a few words from each producer's messages.
ERROR_WORDS = [
    *("out of memory", "Out of memory", "Out Of Memory", "Out of GPU memory", "OutOfMemory", "OUT_OF_MEMORY"),
    *("RESOURCE_EXHAUSTED", "OOM when", "Attempting to allocate", "ailed to allocate", "Unable to allocate"),
    *("allocate memory", "ot enough memory", "MemoryError", "bad_alloc", "_STATUS_", "cudaMalloc failed"),
    *("KV cache", "cache blocks", "oom-kill", "oom_kill", "Killed", "SIGKILL", "TERM_MEMLIMIT", "Bus error"),
    *("memory limit", "low on memory", "shared memory", "paging file", "probability tensor", "invalid multinomial"),
    *("invalid values", "returned nan", "oss is nan", "OVERFLOW!", "loss scale", "without overflow"),
    *("Traceback (", "Stacktrace:", "NVIDIA-SMI"),
]
TRIAGED_LOGS = 10_000


def training() -> Iterator[bytes]:
    for step in itertools.count():
        yield f"2026-01-02 03:04:05,678 INFO step {step} | loss 2.{step % 997:03} | lr 3e-04 | 9.1 it/s\n".encode()


def progress_bar() -> Iterator[bytes]:
    for step in itertools.count():
        yield f"\rEpoch 1:  12%|█▏        | {step}/99999999 [10:01<59:09, 9.1it/s, loss=2.{step % 997:03}]".encode()


def storm() -> Iterator[bytes]:
    for rank in itertools.cycle(range(512)):
        yield b"".join(b"[rank%d]: %s" % (rank, line) for line in CRASH.splitlines(keepends=True))


def write(path: Path, pieces: Iterable[bytes], size: int, crash_at: float = 1.0) -> None:
    source = iter(pieces)
    with path.open("wb") as file:
        for end, last in ((size * crash_at, CRASH), (size, b"")):
            while file.tell() < end:
                file.write(b"".join(itertools.islice(source, 256)))
            file.write(last)


def seconds(command: list[str]) -> float:
    start = time.perf_counter()
    subprocess.run(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=False)
    return time.perf_counter() - start


def peak_mib(command: list[str]) -> float:
    timed = subprocess.run(
        ["time", "-qf", "%M", *command], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, check=False
    )
    return int(timed.stderr.split()[-1]) / 1024


def row(name: str, command: list[str], baseline_name: str, baseline: list[str], rounds: int = 7) -> None:
    peak = peak_mib(command)
    pairs = [(seconds(command), seconds(baseline)) for _ in range(rounds)]
    ours, theirs = (statistics.median(times) for times in zip(*pairs))
    print(f"| {name} | {ours:.3f} s | {baseline_name} | {ours / theirs:.2f} | {peak:.0f} MiB |", flush=True)


def ripgrep(path: Path) -> list[str]:
    return [
        "rg",
        "--no-config",
        "--count",
        "--fixed-strings",
        *(f"--regexp={words}" for words in ERROR_WORDS),
        str(path),
    ]


def snapshot_rows(binary: str, scratch: Path) -> None:
    def diagnosis(path: Path) -> list[str]:
        return [binary, "--no-project", str(path)]

    million, more = scratch / "million.pickle", scratch / "more.pickle"
    for shares_stacks, kind in ((False, "each with its own stack"), (True, "which share their stacks")):
        large_snapshot.write(million, 1_000_000, shares_stacks)
        load = [sys.executable, "-c", f"import os, pickle; x = pickle.load(open({str(million)!r}, 'rb')); os._exit(0)"]
        baseline = f"`pickle.load`, in {peak_mib(load):,.0f} MiB"
        row(f"A snapshot of a million events, {kind}", diagnosis(million), baseline, load)
    large_snapshot.write(more, 10_000_000, shares_stacks=True)
    row("The same with ten million", diagnosis(more), "a million", diagnosis(million))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary")
    parser.add_argument("--mib", type=int, default=1024, help="the size of each large log")
    parser.add_argument("--only-snapshots", action="store_true")
    args = parser.parse_args()
    size, large = args.mib << 20, f"{args.mib:,} MiB"
    logs: list[tuple[str, Callable[[], Iterator[bytes]], int, float]] = [
        (f"{large} of one crash from 512 ranks", storm, size, 1.0),
        (f"{large} of progress bar, no newline", progress_bar, size, 1.0),
        (f"{large} of training, crash early", training, size, 0.01),
        *((f"{mib} MiB of training", training, mib << 20, 1.0) for mib in (1, 3, 16, 100)),
        (f"{large} of training, crash late", training, size, 1.0),
    ]

    print("| Input | Time | Baseline | Ratio | Peak memory |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        snapshot_rows(args.binary, Path(scratch))
        if args.only_snapshots:
            return
        log = Path(scratch, "job.log")
        log.write_bytes(CRASH)
        row(f"A crash of {len(CRASH) / 1000:.0f} KB", [args.binary, str(log)], "ripgrep", ripgrep(log), rounds=101)
        for name, pieces, length, crash_at in logs:
            write(log, pieces(), length, crash_at)
            row(name, [args.binary, str(log)], "ripgrep", ripgrep(log), rounds=7 if length == size else 31)
        piped = ["sh", "-c", f"cat {shlex.quote(str(log))} | cat"]
        row("The same through `run`", [args.binary, "run", "--", "cat", str(log)], "`\\| cat`", piped)

        healthy = [args.binary, "run", "--no-project", "--", sys.executable, "-c", "pass"]
        inspected = [*healthy[:2], "--inspect", *healthy[2:]]
        row("An empty Python job under `run --inspect`", inspected, "`run`", healthy, rounds=41)

        fit = [args.binary, "fit", "--device-memory=200GiB", "--work=serving", "--set=context_length=8192", "--model"]
        for name, path in large_checkpoints.write(Path(scratch)).items():
            subprocess.run([*fit, str(path)], stdout=subprocess.DEVNULL, check=True)
            row(f"`fit` of 100 GB in {name}", [*fit, str(path)], "a listed model", [*fit, "Qwen3-32B"], rounds=21)

        folder = Path(scratch, "logs")
        folder.mkdir()
        usual = itertools.cycle([path.read_bytes() for path in sorted(CORPUS.rglob("*.log"))])
        for index in range(TRIAGED_LOGS):
            (folder / f"job-{index}.log").write_bytes(next(usual))
        row(
            f"`triage` of {TRIAGED_LOGS:,} logs",
            [args.binary, "triage", str(folder)],
            "ripgrep",
            ripgrep(folder),
            rounds=3,
        )
        fewer = Path(scratch, "fewer")
        fewer.mkdir()
        for index in range(TRIAGED_LOGS // 10):
            (fewer / f"job-{index}.log").hardlink_to(folder / f"job-{index}.log")
        triages = [[args.binary, "triage", str(logs_of)] for logs_of in (folder, fewer)]
        row("The same", triages[0], "a tenth of them", triages[1], rounds=3)
        page = subprocess.run([args.binary, "triage", str(folder), "--format=html"], capture_output=True, check=False)
        print(f"\nThe HTML of that triage is {len(page.stdout) / 2**20:.1f} MiB.")


if __name__ == "__main__":
    main()
