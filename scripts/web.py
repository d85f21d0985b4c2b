#!/usr/bin/env python3
"""Builds the web page into target/site, and serves it on this machine.

It needs Rust's WebAssembly target: rustup target add wasm32-unknown-unknown
"""

import argparse
import functools
import gzip
import json
import os
import shutil
import subprocess
import sys
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
TARGET = (ROOT / os.environ.get("CARGO_TARGET_DIR", "target")).resolve()
SITE = TARGET / "site"
WASM = "wasm32-unknown-unknown"
MOST_COMPRESSED_BYTES = 1_500_000
EXAMPLES = {
    "gpu-runs/resnet-batch.log": "PyTorch out of memory",
    "founding/brax-sac.log": "Brax SAC (XLA)",
    "founding/habitat-ddppo.log": "Habitat (PyTorch)",
    "founding/alphazero-connect-four.log": "AlphaZero.jl (CUDA.jl)",
    "founding/sheeprl-dreamer.log": "SheepRL (NaN)",
}


def cargo(*arguments: str | Path) -> None:
    if status := subprocess.run(["cargo", *arguments], cwd=ROOT, check=False).returncode:
        sys.exit(status)


def build() -> None:
    cargo("build", "--locked", "--package", "oomdoc-web", "--profile", "web", "--target", WASM)
    shutil.rmtree(SITE, ignore_errors=True)
    shutil.copytree(ROOT / "web/static", SITE)
    shutil.copy(ROOT / "src/render/page.css", SITE)
    cargo("run", "--locked", "--package", "oomdoc-bind", "--", TARGET / WASM / "web/oomdoc_web.wasm", SITE)
    corpus = ROOT / "fixtures/corpus"
    examples = [
        {"title": title, "name": Path(path).name, "text": (corpus / path).read_bytes().decode()}
        for path, title in EXAMPLES.items()
    ]
    (SITE / "examples.js").write_text(f"export default {json.dumps(examples)};\n")
    size = sum(len(gzip.compress(path.read_bytes())) for path in SITE.iterdir())
    print(f"{SITE}: {size:,} bytes with gzip")
    if size > MOST_COMPRESSED_BYTES:
        sys.exit(f"The page must stay under {MOST_COMPRESSED_BYTES:,} bytes.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--build-only", action="store_true")
    parser.add_argument("--port", type=int, default=8000)
    args = parser.parse_args()
    build()
    if not args.build_only:
        server = ThreadingHTTPServer(
            ("127.0.0.1", args.port), functools.partial(SimpleHTTPRequestHandler, directory=SITE)
        )
        print(f"Open http://127.0.0.1:{server.server_port}/, and stop with Ctrl-C.", flush=True)
        server.serve_forever()


if __name__ == "__main__":
    main()
