"""What every result can do: display itself, compare itself, and be written to JSON.

The `view` package imports the results in order to draw them, so the results cannot import it in
the usual way. Their display methods call it through `view` below, which loads it on first use.
This is the one exception to the rule that imports run one way.
"""

import os
from abc import ABC, abstractmethod
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self, TypeVar

from anchors_widget._utils.files import write_whole
from anchors_widget._utils.validation import check_flag
from anchors_widget.results import serialize
from anchors_widget.results.json_values import same

if TYPE_CHECKING:
    import anchors_widget.view.for_results

    view = anchors_widget.view.for_results
else:

    class _LazyView:
        def __getattr__(self, name: str) -> Any:
            return getattr(import_module("anchors_widget.view.for_results"), name)

    view = _LazyView()


Item = TypeVar("Item")


class Result(ABC):
    """The base class of the results. Each subclass is a frozen dataclass.

    Two results are equal if their stored fields are, so a result equals its copy from a file.
    """

    _kind: ClassVar[str]  # its name in a stored file, such as "anchor"

    @abstractmethod
    def _drawing(self) -> "view.Content":
        """Return the tree of elements from which every static display is written."""

    def _validate(self) -> None:
        """Raise if a result that was read from a file is inconsistent, or cannot be displayed."""
        str(self)

    def to_json(self) -> str:
        """Write the result as strict, versioned JSON. The model is not included.

        Returns
        -------
        text : str
            ASCII text, which `from_json` reads in this release and in later ones.

        Examples
        --------
        >>> import anchors_widget as aw
        >>> X, _ = aw.make_loans(300)
        >>> explainer = aw.TabularExplainer(lambda rows: rows["credit_score"] > 640, X)
        >>> explainer.reasons(X.iloc[0]).to_json()[:34]
        '{"format":"anchors_widget.reasons"'
        """
        return serialize.write_json(self, self._kind)

    @classmethod
    def from_json(cls, text: str | bytes) -> Self:
        """Read a result that `to_json` wrote, in this release or an earlier one.

        No code from the text is run.

        Parameters
        ----------
        text : str or bytes
            The JSON itself, not the path of a file.

        Returns
        -------
        result
            An instance of this class, equal to the one that was written.

        Raises
        ------
        ValueError
            If the text is damaged, too large, of another kind of result, or in a newer format.

        Examples
        --------
        >>> import anchors_widget as aw
        >>> X, _ = aw.make_loans(300)
        >>> explainer = aw.TabularExplainer(lambda rows: rows["credit_score"] > 640, X)
        >>> anchor = explainer.explain(X.iloc[0])
        >>> aw.Anchor.from_json(anchor.to_json()) == anchor
        True
        """
        return serialize.read_json(serialize.parse_json(text), cls._kind, cls, cls._validate)

    def __eq__(self, other: object) -> bool:
        return same(self, other) if type(other) is type(self) else NotImplemented

    def __hash__(self) -> int:
        return hash(self._kind)

    def __str__(self) -> str:
        return self._repr_mimebundle_()["text/plain"]

    def _repr_html_(self) -> str:
        return self._repr_mimebundle_()["text/html"]

    def _repr_mimebundle_(self, **_: Any) -> dict[str, str]:
        return view.static_forms(self._drawing())


class ResultWithItems(Result, Sequence[Item]):
    """A result that can be indexed and iterated like one of its attributes."""

    _items: ClassVar[str]  # the name of that attribute

    def __getitem__(self, index: Any) -> Any:
        return getattr(self, self._items)[index]

    def __len__(self) -> int:
        return len(getattr(self, self._items))


class ResultWithPage(Result):
    """A result that can be saved as a page to read and print."""

    @property
    @abstractmethod
    def _title(self) -> str: ...

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write the result as one offline HTML page, which holds no rows of the data.

        Parameters
        ----------
        path : str or path-like
            The HTML file to write. An existing file is replaced.

        Returns
        -------
        pathlib.Path
            The path of the file.
        """
        return write_whole(path, view.page(self._title, None, self._drawing()))


class ResultWithExamples(Result):
    """A result that holds values derived from the data, which can be left out before sharing."""

    @abstractmethod
    def without_examples(self) -> Self:
        """Return a copy without those values."""

    def to_json(self, *, examples: bool = True) -> str:
        """Write the result as strict, versioned JSON. The model is not included.

        Parameters
        ----------
        examples : bool, default=True
            If False, write `without_examples()` instead, which has no examples or histograms.

        Returns
        -------
        text : str
            ASCII text, which `from_json` reads in this release and in later ones.

        Examples
        --------
        >>> import anchors_widget as aw
        >>> X, _ = aw.make_loans(300)
        >>> explainer = aw.TabularExplainer(lambda rows: rows["credit_score"] > 640, X)
        >>> text = explainer.explain(X.iloc[0]).to_json(examples=False)
        >>> len(aw.Anchor.from_json(text).holds)
        0
        """
        shown = self if check_flag("examples", examples) else self.without_examples()
        return serialize.write_json(shown, self._kind)
