"""The table of operations: for each kind of Keras layer, the node that stands for it in a folded graph."""

from __future__ import annotations

import importlib
import inspect
import pkgutil
from functools import lru_cache

from yolov1_tf.export.graph import operations
from yolov1_tf.export.graph.node import Node


@lru_cache
def node_types() -> dict[str, type[Node]]:
    """Return every subclass of `Node` under `operations/`, by the names of the Keras layers that it stands for."""
    table: dict[str, type[Node]] = {}
    for file in pkgutil.iter_modules(operations.__path__):
        module = importlib.import_module(f"{operations.__name__}.{file.name}")
        for _, kind in inspect.getmembers(module, inspect.isclass):
            if issubclass(kind, Node) and kind is not Node:
                table.update(dict.fromkeys(kind.layer_types, kind))
    return table
