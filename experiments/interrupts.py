"""Converts SIGTERM and SIGINT to an exception, which can be deferred while a file is saved."""

import contextlib
import functools
import os
import signal
import threading
from collections.abc import Iterator
from types import FrameType

_SIGNAL_NUMBERS = (signal.SIGINT, signal.SIGTERM)

_received_signals: list[int] = []
_deferral_depth = 0
_forking_thread = threading.local()


class Interrupted(KeyboardInterrupt):
    """The process received the signal `signal_number`."""

    def __init__(self, signal_number: int) -> None:
        self.signal_number = signal_number


@contextlib.contextmanager
def stop_on_signals() -> Iterator[None]:
    """During the block, SIGTERM and SIGINT raise `Interrupted`, except in forked children."""
    _register_fork_hooks()
    previous_handlers = {
        number: signal.signal(number, _handle_signal) for number in _SIGNAL_NUMBERS
    }
    try:
        yield
    except Exception:
        raise_if_signalled()  # an interrupted import can raise another exception
        raise
    finally:
        for number, handler in previous_handlers.items():
            signal.signal(number, handler)
        _received_signals.clear()


@contextlib.contextmanager
def defer_signals() -> Iterator[None]:
    """Delays `Interrupted` until the end of the block."""
    global _deferral_depth
    _deferral_depth += 1
    try:
        yield
    finally:
        _deferral_depth -= 1
    raise_if_signalled()


def raise_if_signalled() -> None:
    """Raises `Interrupted` if a signal has arrived.

    Long loops call this, because Python discards an exception raised in a garbage collector hook.
    """
    if _received_signals and not _deferral_depth:
        raise Interrupted(_received_signals[0])


def _handle_signal(number: int, _frame: FrameType | None) -> None:
    _received_signals.append(number)
    raise_if_signalled()


@functools.cache
def _register_fork_hooks() -> None:
    """Gives forked children, such as a victim's worker pool, the default signal handlers.

    The signals are blocked during the fork, as Python would discard one that the child received
    before its handlers were reset.
    """

    def block_signals() -> None:
        _forking_thread.mask = signal.pthread_sigmask(signal.SIG_BLOCK, _SIGNAL_NUMBERS)

    def restore_mask() -> None:
        signal.pthread_sigmask(signal.SIG_SETMASK, _forking_thread.mask)

    def reset_handlers() -> None:
        for number in _SIGNAL_NUMBERS:
            if signal.getsignal(number) is _handle_signal:
                signal.signal(number, signal.SIG_DFL)
        restore_mask()

    if hasattr(os, "register_at_fork"):  # not on Windows
        os.register_at_fork(
            before=block_signals, after_in_parent=restore_mask, after_in_child=reset_handlers
        )
