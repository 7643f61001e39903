"""Whether a change of a trait comes from a page or from Python, which decides how it is run."""

import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

# Observers run on the kernel's threads and on workers, and traitlets is not safe across them.
# One lock for all widgets, as linked ones would deadlock on two.
LOCK = threading.RLock()


class _Origin(threading.local):
    """Shared too, so that a widget linked to the one that was touched also uses its worker."""

    afterwards: ExitStack | None = None
    rolls_back = False

    @property
    def is_page(self) -> bool:
        return self.afterwards is not None

    @contextmanager
    def page(self, rolls_back: bool = True) -> Iterator[None]:
        """Runs are put off to the end, when every trait and link has taken up the change."""
        before = self.afterwards, self.rolls_back
        with ExitStack() as afterwards, LOCK:
            self.afterwards, self.rolls_back = self.afterwards or afterwards, rolls_back
            try:
                yield
            finally:
                self.afterwards, self.rolls_back = before

    def put_off(self, work: Callable[[], None]) -> None:
        assert self.afterwards is not None
        self.afterwards.callback(work)


ORIGIN = _Origin()
