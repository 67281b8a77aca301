"""Starts the command. Start-up is half of a small conversion, so the process is set up before anything is imported."""

import gc
import os
import sys


def main() -> None:
    gc.set_threshold(200_000, 50, 100)  # nearly all that is allocated stays alive, so collecting finds little
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # conversion has little use for threads that are slow to start
    try:
        from . import _cli

        _cli.main()
    except KeyboardInterrupt:
        sys.exit("Aborted!")
    finally:
        gc.freeze()  # spares the collection at exit


if __name__ == "__main__":
    main()
