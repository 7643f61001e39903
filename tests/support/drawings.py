"""Reading the trees of elements that a display shows."""

import anchors_widget.view.documents as documents
from anchors_widget.view.anchor import describe
from anchors_widget.view.markup import Element, unfolded


def said(tree, *opened):
    """The text of a tree on one line, as a static display has it."""
    return " ".join(documents.static_forms(unfolded(tree, opened))["text/plain"].split())


def verdict(anchor):
    return said(describe(anchor)["headline"])


def elements(tree, name):
    """The elements in a tree that have a tag or a class, whether they are open or not."""
    if isinstance(tree, Element):
        if tree.name == name or f"aw-{name}" in tree.attributes.get("class", "").split():
            yield tree
        tree = tree.children
    if not isinstance(tree, str):
        for child in tree:
            yield from elements(child, name)


def texts(tree, name, *opened):
    """The text of each such element that a static display shows."""

    def text(node):
        return node if isinstance(node, str) else "".join(map(text, node.children))

    return [text(each) for each in elements(unfolded(tree, opened), name)]
