"""Carrying scikit-learn's configuration, which each thread has its own of, to where a model runs.

It is slow to import, and nobody can have configured it unless it was imported already.
"""

import sys
import threading
from contextlib import AbstractContextManager, nullcontext
from typing import Any, cast


def current_config() -> dict[str, Any]:
    if "sklearn" not in sys.modules:
        return {}
    from sklearn import get_config

    return dict(get_config())


def configured(config: dict[str, Any]) -> AbstractContextManager[None]:
    if not config:
        return nullcontext()
    from sklearn import config_context

    return cast(AbstractContextManager[None], config_context(**config))


class Configuration:
    """For work that outlasts a call: as it was at the start, and what that thread has set since.

    A return to the default is not followed, since that is the end of a `config_context`.
    """

    def __init__(self) -> None:
        self._config, self._maker = current_config(), threading.get_ident()

    def refresh(self) -> None:
        if threading.get_ident() == self._maker and (now := current_config()):
            from sklearn._config import _global_config as defaults

            self._config = self._config | {k: v for k, v in now.items() if v != defaults[k]}

    def applied(self) -> AbstractContextManager[None]:
        self.refresh()
        return configured(self._config)
