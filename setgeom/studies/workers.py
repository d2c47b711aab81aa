"""Replications spread over processes or a Dask cluster, in batches of about a quarter second."""

import time
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from numbers import Integral
from typing import Any

from setgeom.errors import InputError, SetgeomError
from setgeom.studies.grid import Point
from setgeom.studies.plan import Plan, Row

_BATCH_SECONDS = 0.25


@contextmanager
def pool(n_jobs: int, client: Any, scheduler: str | None) -> Iterator[Any]:
    """Yield a joblib runner, or None if the work stays in this process."""
    if not isinstance(n_jobs, Integral) or n_jobs == 0:
        raise InputError(f"n_jobs must count workers, or be -1 for all cores, not {n_jobs!r}")
    if client is not None and scheduler is not None:
        raise InputError("give a Dask client or a scheduler's address, not both")
    if n_jobs == 1 and client is None and scheduler is None:
        yield None
        return
    import joblib

    with ExitStack() as stack:
        if scheduler is not None:
            client = stack.enter_context(_connect(scheduler))
        if client is not None:
            if not hasattr(client, "submit"):
                raise InputError(f"client must be a Dask Client, not {type(client).__name__}")
            config = stack.enter_context(joblib.parallel_config(backend="dask", client=client))
            _report_lost_tasks(config["backend"])
            n_jobs = -1
        yield joblib.Parallel(n_jobs, return_as="generator_unordered", batch_size=1)


def replicate(
    plan: Plan, points: Mapping[str, Point], wanted: Mapping[str, Sequence[int]], runner: Any
) -> Generator[list[Row], None, None]:
    """Yield the rows of the wanted replications of each point, in whatever order they finish."""
    if runner is None:
        with _one_thread():
            for key, numbers in wanted.items():
                yield from (plan.run(key, points[key], number) for number in numbers)
        return
    from joblib import delayed

    sizes: dict[str, int] = {}

    def batches() -> Iterator[Any]:
        for key, numbers in wanted.items():
            start = 0
            while start < len(numbers):
                stop = start + sizes.get(key, 1)
                yield delayed(_batch)(plan, key, points[key], numbers[start:stop])
                start = stop

    try:
        for key, pace, rows in runner(batches()):
            sizes[key] = max(1, min(8 * sizes.get(key, 1), int(pace * _BATCH_SECONDS)))
            yield rows
    except Exception as error:  # not a replication's own, which is in its rows
        reason = " ".join(str(error).split())
        raise SetgeomError(
            "the workers failed, and the same call resumes from any saved rows. "
            f"{type(error).__name__}: {reason}"
        ) from error


def _batch(
    plan: Plan, key: str, point: Point, numbers: Sequence[int]
) -> tuple[str, float, list[Row]]:
    """A worker's task. It also tells how many replications it ran a second."""
    with _one_thread():
        start = time.perf_counter()
        rows = [row for number in numbers for row in plan.run(key, point, number)]
        return key, len(numbers) / (time.perf_counter() - start), rows


def _one_thread() -> Any:
    """BLAS rounds differently with more threads, and results must not depend on the workers."""
    from threadpoolctl import threadpool_limits

    return threadpool_limits(1, "blas")


def _report_lost_tasks(backend: Any) -> None:
    """joblib waits for ever on a task that Dask gave up, as when workers cannot import its code."""
    submit = backend.submit

    def watched(task: Any, callback: Any) -> Any:
        future = submit(task, callback)
        future.add_done_callback(lambda done: done.exception() and callback(done.exception()))
        return future

    backend.submit = watched


def _connect(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise InputError('a scheduler needs Dask: install the extra "setgeom[dask]"') from None
    # A client that fails to connect must be closed, or it stalls the exit.
    client = Client.__new__(Client)
    try:
        Client.__init__(client, str(address), timeout=10, set_as_default=False)
    except (OSError, TypeError, ValueError) as error:
        client.close()
        raise InputError(f"no Dask scheduler answers at {address!r}: {error}") from None
    return client
