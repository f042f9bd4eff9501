"""Making SIGTERM and SIGHUP clean up as Ctrl-C does."""

import atexit
import signal
from types import FrameType


def interrupt_on_termination() -> None:
    """Raise KeyboardInterrupt at either signal, and after the clean-up die of that signal."""
    received: list[int] = []

    def interrupt(number: int, _: FrameType | None) -> None:
        # `timeout` and a closing terminal both send two, and the second must not stop the clean-up.
        if not received:
            received.append(number)
            raise KeyboardInterrupt

    # Exit handlers run in reverse, so those of libraries that load later come before this one.
    @atexit.register
    def die_of_the_signal() -> None:
        if received:
            signal.signal(received[0], signal.SIG_DFL)
            signal.raise_signal(received[0])

    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) == signal.SIG_DFL:  # nohup's SIGHUP stays ignored
            signal.signal(number, interrupt)
