"""What the results that are not anchors share: equality, display and JSON."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import Any, ClassVar, Self, cast

from anchors_widget.results import storage
from anchors_widget.results.codecs import Record
from anchors_widget.results.equality import same
from anchors_widget.view.render import Block, static_forms


class StoredResult(ABC):
    _kind: ClassVar[str]

    @classmethod
    @abstractmethod
    def _schema(cls) -> Record: ...

    @abstractmethod
    def _outline(self) -> Iterable[Block]: ...

    def to_json(self) -> str:
        """Strict, versioned JSON."""
        return storage.dumps(self, self._kind, self._schema())

    @classmethod
    def from_json(cls, text: str | bytes) -> Self:
        """Read what `to_json` wrote, in this release or an earlier one."""
        return cast(
            Self, storage.read(storage.parse(text), cls._kind, cls._schema(), cls._exercise)
        )

    def _exercise(self) -> None:
        """Raise if the parts of a result that was read from a file do not fit together."""
        str(self)

    def __eq__(self, other: object) -> bool:
        return same(self, other) if type(other) is type(self) else NotImplemented

    def __hash__(self) -> int:
        return hash(self._kind)

    def __str__(self) -> str:
        return self._repr_mimebundle_()["text/plain"]

    def _repr_html_(self) -> str:
        return self._repr_mimebundle_()["text/html"]

    def _repr_mimebundle_(self, **_: Any) -> dict[str, str]:
        return static_forms(self._outline())
