"""A parallel map that obeys the job's thread count; its results do not depend on that count."""

import logging
import os
import threading
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cache

from threadpoolctl import ThreadpoolController

logger = logging.getLogger(__name__)

PROGRESS_INTERVAL_SECONDS = 10
MAX_DEFAULT_THREADS = 8

_thread_state = threading.local()


def get_thread_count() -> int:
    """Return OMP_NUM_THREADS, which Snakemake sets for each rule, or else the usable CPUs.

    In a worker of `parallel_map`, return 1.
    """
    if getattr(_thread_state, "is_worker", False):
        return 1
    limit = os.environ.get("OMP_NUM_THREADS", "")
    if limit.isdigit() and int(limit):
        return int(limit)
    return min(os.process_cpu_count() or 1, MAX_DEFAULT_THREADS)


def parallel_map[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item], description: str = "working"
) -> list[Result]:
    """Apply `function` to `items` in threads, in order, and log progress under `description`.

    BLAS is limited to one thread, because more are slower on matrices this small.
    """
    items = list(items)
    if getattr(_thread_state, "is_worker", False):
        return list(map(function, items))
    with _get_threadpool_controller().limit(limits=1, user_api="blas"):
        if min(get_thread_count(), len(items)) <= 1:
            return _collect_results(map(function, items), len(items), description)
        pool = ThreadPoolExecutor(
            get_thread_count(), initializer=setattr, initargs=(_thread_state, "is_worker", True)
        )
        try:
            return _collect_results(pool.map(function, items), len(items), description)
        finally:
            pool.shutdown(cancel_futures=True)  # so that an interrupt skips the pending items


def _collect_results[Result](
    results: Iterable[Result], total_count: int, description: str
) -> list[Result]:
    collected = []
    last_log_time = time.monotonic()
    for result in results:
        collected.append(result)
        if time.monotonic() - last_log_time > PROGRESS_INTERVAL_SECONDS:
            logger.info("%s: %d of %d", description, len(collected), total_count)
            last_log_time = time.monotonic()
    return collected


@cache
def _get_threadpool_controller() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  (Numba calls SciPy's BLAS, which must be loaded to be found)

    return ThreadpoolController()
