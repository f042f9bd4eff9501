"""Making SIGTERM and SIGHUP clean up as Ctrl-C does."""

import atexit
import math
import signal
import time
from types import FrameType

# `timeout` and a closing terminal both send two signals, and the second must not stop the clean-up.
# One that comes later than this interrupts again, in case the clean-up is stuck.
_GRACE_SECONDS = 5.0


def interrupt_on_termination() -> None:
    """Raise KeyboardInterrupt at either signal, and after the clean-up die of that signal."""
    received: list[int] = []
    quiet_until = -math.inf

    def interrupt(number: int, _: FrameType | None) -> None:
        nonlocal quiet_until
        received.append(number)
        if time.monotonic() > quiet_until:
            quiet_until = time.monotonic() + _GRACE_SECONDS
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
