"""Connect to a Dask scheduler, and say plainly why that fails."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

_CONNECT_SECONDS = 4


@contextmanager
def connect(address: str) -> Iterator[Any]:
    """Send Dask's work to the scheduler at `address`, and give its client."""
    import asyncio

    try:
        from distributed import Client, KilledWorker
        from distributed.client import FutureCancelledError
        from distributed.utils import silence_logging_cmgr
    except ImportError:
        raise ImportError(
            'A scheduler needs Dask. Run `pip install ".[dask]"` in a copy of snapline.'
        ) from None
    try:
        asyncio.run(asyncio.wait_for(_greet(address), _CONNECT_SECONDS))
        client = Client(address, timeout=_CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise ConnectionError(
            f"Cannot reach a Dask scheduler at `{address}`. Check that one is running "
            "there, and that the address looks like tcp://HOST:8786."
        ) from error
    # Its log would show a traceback for a fault that is reported below.
    with silence_logging_cmgr(logging.CRITICAL), client:
        try:
            client.wait_for_workers(1, timeout=_CONNECT_SECONDS)
        except TimeoutError:
            raise ConnectionError(
                f"The Dask scheduler at `{address}` has no workers. Start one with: "
                f"dask worker {address}"
            ) from None
        try:
            yield client
        except KilledWorker as error:
            raise ConnectionError(
                f"Workers of `{address}` kept dying on one task, most likely for lack "
                "of memory. See their logs, or lower --memory for smaller pieces."
            ) from error
        except Exception as error:
            if client.status == "running" and type(error) is not FutureCancelledError:
                raise
            raise ConnectionError(
                f"The Dask scheduler at `{address}` went away, or cancelled the work."
            ) from error


async def _greet(address: str) -> None:
    """Try a connection: `Client` would wait for ever on a port that stays silent."""
    from distributed.comm import connect

    await (await connect(address, _CONNECT_SECONDS)).close()
