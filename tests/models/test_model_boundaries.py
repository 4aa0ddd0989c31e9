"""A model declares what it needs and offers, so no code outside its folder asks which it is."""

import ast
from pathlib import Path

import pytest

from models.algorithms.registry import MODELS

ROOT = Path(__file__).parents[2]
PACKAGES = {model.package for model in MODELS.values()}
TYPE_TESTS = {"isinstance", "issubclass"}
TEXT_TESTS = {"startswith", "endswith"}


def is_within(module, packages):
    return any(f"{module}.".startswith(f"{package}.") for package in packages)


def model_tests(source, module):
    """The lines of a module that test for the name or the type of another folder's model."""
    tree = ast.parse(source)
    foreign = {package for package in PACKAGES if not is_within(module, [package])}
    names = {name for name, model in MODELS.items() if model.package in foreign}

    origins = {}  # each imported name's full path
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom):
            origins |= {a.asname or a.name: f"{node.module}.{a.name}" for a in node.names}
        elif isinstance(node, ast.Import):
            origins |= {a.asname: a.name for a in node.names if a.asname}
    constants = {
        ast.unparse(target): node.value
        for node in tree.body
        if isinstance(node, ast.Assign)
        for target in node.targets
    }

    def identifies_a_model(node):
        match node:
            case ast.Constant(value=str(text)):
                return text.partition(".")[0] in names
            case ast.Tuple(parts) | ast.List(parts) | ast.Set(parts):
                return any(map(identifies_a_model, parts))
            case ast.BinOp(left, _, right):
                return identifies_a_model(left) or identifies_a_model(right)
            case ast.Name(name) if name in constants:
                return identifies_a_model(constants[name])
            case ast.Name() | ast.Attribute():
                first, *rest = ast.unparse(node).split(".")
                return is_within(".".join([origins.get(first, first), *rest]), foreign)
        return False

    def tested_against(node):
        match node:
            case ast.Compare(left, _, others):
                return [left, *others]
            case ast.MatchValue(value) | ast.MatchClass(value):
                return [value]
            case ast.Call(ast.Name(function), arguments) if function in TYPE_TESTS:
                return arguments[1:]
            case ast.Call(ast.Attribute(_, method), arguments) if method in TEXT_TESTS:
                return arguments
        return []

    return [n.lineno for n in ast.walk(tree) if any(map(identifies_a_model, tested_against(n)))]


def test_no_code_outside_a_models_folder_tests_its_name_or_type():
    paths = [path for top in ("models", "service") for path in (ROOT / top).rglob("*.py")]
    assert len(paths) > 100
    found = [
        f"{path.relative_to(ROOT)}:{line}"
        for path in paths
        for line in model_tests(path.read_text("utf-8"), ".".join(path.relative_to(ROOT).parts))
    ]
    assert found == []


@pytest.mark.parametrize(
    "source",
    [
        'name == "eager"',
        '"eager" not in bundle.models',
        'name in ("auto", "eager")',
        'feature.startswith("eager.")',
        'SLOW = {"eager"}\nname in SLOW',
        'match name:\n case "auto" | "eager": pass',
        "from models.algorithms.eager.model import EAGER\nname != EAGER.name",
        "from models.algorithms.eager.scorer import EagerScorer as S\nisinstance(x, int | S)",
        "from models.algorithms.eager import scorer\ntype(x) is scorer.EagerScorer",
        "import models.algorithms.eager.scorer as s\nmatch x:\n case s.EagerScorer(): pass",
    ],
)
def test_the_check_finds_each_kind_of_test_but_allows_it_in_the_models_own_folder(source):
    assert len(model_tests(source, "models.ranking.pipeline")) == 1
    assert len(model_tests(source, "models.algorithms.s3rec.train")) == 1
    assert model_tests(source, "models.algorithms.eager.train") == []


def test_asking_what_a_model_declares_is_allowed():
    assert model_tests('MODELS[name].reads == "text"', "models.ranking.pipeline") == []
