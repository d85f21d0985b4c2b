"""`python -m oomdoc`, for an environment whose scripts are not on PATH."""

import os
import signal
import subprocess
import sys

from ._binary import OomdocError, find


def _main() -> int:
    try:
        command = [find(), *sys.argv[1:]]
        if sys.platform == "win32":
            # Windows has no exec. Ctrl-C reaches the program too, which decides when to stop.
            signal.signal(signal.SIGINT, lambda *_: None)
            return subprocess.call(command)
        # Python ignores these, and a job under `oomdoc run` would inherit that.
        for number in (signal.SIGPIPE, signal.SIGXFSZ):
            signal.signal(number, signal.SIG_DFL)
        os.execv(command[0], command)
    except (OomdocError, OSError) as error:
        print(f"oomdoc: {error}", file=sys.stderr)
        return 2


if __name__ == "__main__":
    sys.exit(_main())
