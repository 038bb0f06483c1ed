"""Calling blocking code from async code, and async code from blocking code."""

import asyncio
import contextvars
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from typing import Any, TypeVar

from mcp_swarms.errors import InvalidInputError

T = TypeVar("T")

_shared_loop: tuple[asyncio.AbstractEventLoop, threading.Thread] | None = None
_starting = threading.Lock()


async def in_thread(function: Callable[..., T], /, *args: Any, **kwargs: Any) -> T:
    """Call `function` on a thread of its own.

    Unlike a pool's thread, it can block for ever without starving others or delaying exit.
    """
    result: Future[T] = Future()

    def call() -> None:
        if result.set_running_or_notify_cancel():
            try:
                result.set_result(function(*args, **kwargs))
            except (SystemExit, KeyboardInterrupt, StopIteration) as error:
                # If raised unchanged, these would end or hang the whole event loop.
                result.set_exception(RuntimeError(f"{function!r} raised {error!r}"))
            except BaseException as error:
                result.set_exception(error)

    threading.Thread(target=contextvars.copy_context().run, args=(call,), daemon=True).start()
    return await asyncio.wrap_future(result)


def wait_for(work: Coroutine[Any, Any, T], loop: asyncio.AbstractEventLoop | None = None) -> T:
    """Block until `work` has run on `loop`, by default a background loop shared by all callers."""
    loop = loop or _background_loop()
    if _running_loop() is loop:
        work.close()
        raise InvalidInputError("In an async function, use `await ….arun(…)` instead of `run`.")
    future = asyncio.run_coroutine_threadsafe(work, loop)
    try:
        return future.result()
    finally:
        future.cancel()  # Stop the model calls after Ctrl-C.


class _TaskFactory:
    """Creates tasks, and keeps a reference to each until it is done.

    LiteLLM drops its logging task at exit and when the loop changes. With no other reference,
    Python would print "Task was destroyed but it is pending!".
    """

    def __init__(self) -> None:
        self._tasks: set[asyncio.Task[Any]] = set()

    def __call__(self, loop: asyncio.AbstractEventLoop, work: Any, **options: Any) -> Any:
        task = asyncio.Task(work, loop=loop, **options)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task


def _running_loop() -> asyncio.AbstractEventLoop | None:
    try:
        return asyncio.get_running_loop()
    except RuntimeError:
        return None


def _background_loop() -> asyncio.AbstractEventLoop:
    global _shared_loop
    with _starting:
        if _shared_loop is None or not _shared_loop[1].is_alive():  # It does not survive a fork.
            loop = asyncio.new_event_loop()
            loop.set_task_factory(_TaskFactory())
            thread = threading.Thread(target=loop.run_forever, name="mcp-swarms", daemon=True)
            thread.start()
            _shared_loop = loop, thread
        return _shared_loop[0]
