"""The `stallscope` process: what is done only because nothing else runs in this interpreter."""

import gc
import os


def main() -> None:
    gc.set_threshold(150_000)  # Imports make many objects and no garbage.
    from .cli.main import main as command

    try:
        command()
    except SystemExit as ending:
        # Taking the interpreter apart would be a tenth of a short run. Every write of ours is flushed as it
        # is made, so that a failure is reported there.
        if isinstance(ending.code, int | None):
            os._exit(ending.code or 0)
        raise


if __name__ == "__main__":
    main()
