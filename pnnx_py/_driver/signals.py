"""The signals that end a command, and keeping them from leaving work half done."""

import contextlib
import signal
import threading
from collections.abc import Callable, Iterable, Iterator

ENDING = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]


@contextlib.contextmanager
def held_back() -> Iterator[None]:
    """A signal takes effect after the block. A mask would not do, since another thread may be given the signal."""
    caught: list[int] = []
    try:
        with _handled([number for number in ENDING if signal.getsignal(number) is not None], caught.append):
            yield
    finally:
        for number in caught:
            signal.raise_signal(number)


def before_dying(clean_up: Callable[[], object]) -> contextlib.AbstractContextManager[None]:
    """A signal for which the program has no handler ends it without running any `finally`."""

    def die(number: int) -> None:
        clean_up()
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)

    return _handled([number for number in ENDING if signal.getsignal(number) == signal.SIG_DFL], die)


@contextlib.contextmanager
def _handled(numbers: Iterable[int], handler: Callable[[int], object]) -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():  # no other may set a handler, or is interrupted
            for number in numbers:
                stack.callback(signal.signal, number, signal.getsignal(number))
                signal.signal(number, lambda number, _: handler(number))
        yield
