"""Finding the parts of the live screen by their roles and names."""

import re


def button(view, name):
    return view.get_by_role("button", name=name, exact=True)


def open_tab(view, name):
    """Click a tab, and return its panel."""
    view.get_by_role("tab", name=name).click()
    return view.get_by_role("tabpanel", name=name)


def open_editor(view):
    view.get_by_role("button", name=re.compile("^Edit (the )?rule|^All values")).click()


def examples(view):
    return view.get_by_role("group", name="This row and examples")
