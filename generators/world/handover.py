"""Telling another rank that the rows it needs are on the disk, without waiting for that rank."""

import contextlib
import time
from collections.abc import Iterable, Iterator

from .counting import Stopped
from .ranks import POLL_SECONDS, World

_TAG = 3


class Handover:
    """One rank's messages: one to each of `receivers`, and one from each of `senders`."""

    def __init__(self, world: World, receivers: Iterable[int], senders: Iterable[int]) -> None:
        self._comm = world.comm
        self._unsent, self._unread = set(receivers), set(senders)
        self._sending: list = []

    def announce(self, receiver: int, succeeded: bool = True) -> None:
        assert self._comm
        self._unsent.remove(receiver)
        self._sending.append(self._comm.isend(succeeded, receiver, _TAG))

    def wait_for(self, sender: int) -> None:
        """Return when the sender's rows are there, or raise `Stopped` if it failed to make them."""
        assert self._comm
        while not (message := self._comm.improbe(sender, _TAG)):
            time.sleep(POLL_SECONDS)
        self._unread.remove(sender)
        if not message.recv():
            raise Stopped

    @contextlib.contextmanager
    def completing(self) -> Iterator[None]:
        """After a failure, send and read the remaining messages, so that no rank waits for ever."""
        try:
            yield
        except Exception:
            for receiver in list(self._unsent):
                self.announce(receiver, succeeded=False)
            for sender in list(self._unread):
                with contextlib.suppress(Stopped):
                    self.wait_for(sender)
            self._finish_sending()
            raise
        self._finish_sending()

    def _finish_sending(self) -> None:
        while not all(request.Test() for request in self._sending):
            time.sleep(POLL_SECONDS)
