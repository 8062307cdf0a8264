"""Which module may import which, and what importing may do."""

import ast
import json
import subprocess
import sys
from pathlib import Path

import graphlib
import pytest

ROOT = Path(__file__).resolve().parents[1]
FRAMEWORKS = {"tensorflow", "keras", "jax", "tf_keras"}
# A module may import from its own layer and from those before it.
STAGES = "parsing datasets models runs loading device evaluation training export demo cli train __main__"
LAYERS = ["yolov1_edge", *(f"yolov1_tf.{stage}" for stage in STAGES.split())]
WITH_FRAMEWORKS = ("yolov1_tf.models", "yolov1_tf.training", "yolov1_tf.export")
DOCUMENTED = "loading train export.conversion evaluation.comparison evaluation.report evaluation.scoring"


def module_name(path, root):
    return ".".join(path.relative_to(root).with_suffix("").parts).removesuffix(".__init__")


FILES = {
    module_name(path, package.parent): path
    for package in (ROOT / "edge/yolov1_edge", ROOT / "yolov1_tf")
    for path in package.rglob("*.py")
}


def imports(source):
    """Yield every module that the source imports, inside functions too."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, "Imports are absolute."
            for alias in node.names:
                yield f"{node.module}.{alias.name}" if f"{node.module}.{alias.name}" in FILES else node.module


IMPORTS = {name: set(imports(path.read_bytes())) for name, path in FILES.items()}


def layer_of(module):
    return next(number for number, layer in enumerate(LAYERS) if f"{module}.".startswith(f"{layer}."))


def test_an_import_inside_a_function_is_seen():
    source = "def later():\n    from yolov1_tf.models import presets\n    from yolov1_tf.train import train"
    assert set(imports(source)) == {"yolov1_tf.models.presets", "yolov1_tf.train"}


def test_no_import_points_upward():
    pairs = [(name, other) for name, others in IMPORTS.items() for other in others & FILES.keys()]
    assert len(pairs) > 300
    assert [(name, other) for name, other in pairs if layer_of(other) > layer_of(name)] == []


def test_no_modules_import_each_other_in_a_circle():
    graph = {name: others & FILES.keys() for name, others in IMPORTS.items()}
    assert set(graphlib.TopologicalSorter(graph).static_order()) == set(FILES)


def test_only_models_training_and_export_use_a_framework_and_nothing_uses_the_scripts():
    packages = {name: {other.partition(".")[0] for other in others} for name, others in IMPORTS.items()}
    assert [name for name, used in packages.items() if used & FRAMEWORKS and not name.startswith(WITH_FRAMEWORKS)] == []
    assert [name for name, used in packages.items() if used & {"tools", "checkout", "benchmarks", "pretraining"}] == []


def test_importing_starts_no_framework_and_changes_nothing():
    packages = [name for name, path in FILES.items() if path.name == "__init__.py"]
    modules = [*packages, "yolov1_tf.models.presets", *(f"yolov1_tf.{name}" for name in DOCUMENTED.split())]
    script = f"""
import ctypes, importlib, json, logging, os, sys, warnings
import numpy, PIL.Image, tqdm, yaml
def state():
    return repr([warnings.filters, os.environ, logging.root.handlers, PIL.Image.MAX_IMAGE_PIXELS])
calls = []
ctypes.CDLL.mallopt = lambda self, *arguments: calls.append(arguments)
before = state()
for name in {modules}:
    importlib.import_module(name)
print(json.dumps([state() == before and not calls, sorted({FRAMEWORKS} & sys.modules.keys())]))
"""
    assert json.loads(subprocess.check_output([sys.executable, "-c", script])) == [True, []]


@pytest.mark.parametrize("stage", STAGES.split())
def test_the_architecture_page_names_every_stage(stage):
    assert stage == "__main__" or f"`yolov1_tf/{stage}" in (ROOT / "docs/architecture.md").read_text(encoding="utf-8")
