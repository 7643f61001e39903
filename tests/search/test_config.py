"""Every tuning number of the search lives in its configuration, and can be patched there."""

import ast
from pathlib import Path

import numpy as np

import anchors_widget as aw
from anchors_widget.search import config

FOLDER = Path(config.__file__).parent
MODULES = {
    str(path.relative_to(FOLDER)): ast.parse(path.read_text(encoding="utf-8"))
    for path in FOLDER.rglob("*.py")
    if path != FOLDER / "config.py"
}
PLAIN, EPSILON = {0, 0.5, 1, 2}, 1e-6
BIT_PACKING = {"pack": {8, 64}, "_BITS_IN_PAIR": {16}}


def tuning_literals(tree):
    for statement in tree.body:
        target = statement.targets[0] if isinstance(statement, ast.Assign) else statement
        name = getattr(target, "name", getattr(target, "id", None))
        for node in ast.walk(statement):
            is_number = isinstance(node, ast.Constant) and isinstance(node.value, int | float)
            if (
                is_number
                and node.value > EPSILON
                and node.value not in {*PLAIN, *BIT_PACKING.get(name, ())}
            ):
                yield node.lineno, node.value


def settings_read(tree):
    return {
        node.attr
        for node in ast.walk(tree)
        if isinstance(node, ast.Attribute) and getattr(node.value, "id", None) == "config"
    }


def test_no_tuning_number_stands_outside_the_configuration():
    planted = ast.parse("def f(x, n=8):\n    return -0.3 * x[1] / (2 + 1e-9)")
    assert sorted(tuning_literals(planted)) == [(1, 8), (2, 0.3)]
    assert [
        (name, *found) for name, tree in MODULES.items() for found in tuning_literals(tree)
    ] == []


def test_every_setting_is_read_and_only_at_call_time():
    functions = [
        node
        for tree in MODULES.values()
        for node in ast.walk(tree)
        if isinstance(node, ast.FunctionDef)
    ]
    in_bodies = {node for each in functions for line in each.body for node in ast.walk(line)}
    for name, tree in MODULES.items():
        uses = {node for node in ast.walk(tree) if getattr(node, "id", None) == "config"}
        assert uses <= in_bodies, name
    package = (ast.parse(path.read_text(encoding="utf-8")) for path in FOLDER.parent.rglob("*.py"))
    assert set().union(*map(settings_read, package)) == set(filter(str.isupper, vars(config)))


def test_a_patched_setting_takes_effect(monkeypatch):
    data = np.random.default_rng(0).random((2000, 2))

    def rows_asked():
        return aw.TabularExplainer(lambda x: x[:, 0] > 0.5, data).explain([0.9, 0.9]).cost.rows

    before = rows_asked()
    monkeypatch.setattr(config, "INITIAL_SAMPLES", 5000)
    assert rows_asked() > before + 500
