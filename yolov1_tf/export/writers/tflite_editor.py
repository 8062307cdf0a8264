"""Adding operations to a finished TFLite file. TensorFlow's converter would round them to int8 with the rest."""

from __future__ import annotations

from typing import Any, NamedTuple, Sequence

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema


class Tensor(NamedTuple):
    number: int
    shape: tuple[int, ...]


class Editor:
    """An operand is a `Tensor`, or else a number or an array, which becomes a constant."""

    def __init__(self, content: bytes) -> None:
        self.model = schema.ModelT.InitFromPackedBuf(content)
        self.model.signatureDefs = []  # They name the old input and output.
        (self.graph,) = self.model.subgraphs

    def to_bytes(self) -> bytes:
        builder = flatbuffers.Builder()
        builder.Finish(self.model.Pack(builder), b"TFL3")
        return bytes(builder.Output())

    def existing(self, number: int) -> Tensor:
        return Tensor(int(number), tuple(self.graph.tensors[number].shape))

    def is_int8(self, tensor: Tensor) -> bool:
        return self.graph.tensors[tensor.number].type == schema.TensorType.INT8

    def new_tensor(self, shape: Sequence[int], dtype: str = "float32", scale: float = 0.0) -> Tensor:
        """With a `scale`, the tensor holds whole numbers that stand for that many times themselves."""
        tensor = schema.TensorT()
        tensor.name = f"decoding_{len(self.graph.tensors)}"
        tensor.shape, tensor.type = list(shape), getattr(schema.TensorType, dtype.upper())
        if scale:
            tensor.quantization = schema.QuantizationParametersT()
            tensor.quantization.scale, tensor.quantization.zeroPoint = [scale], [0]
        self.graph.tensors.append(tensor)
        return Tensor(len(self.graph.tensors) - 1, tuple(shape))

    def set_input(self, name: str, tensor: Tensor) -> None:
        self.graph.tensors[tensor.number].name = name
        self.graph.inputs = [tensor.number]

    def set_outputs(self, **tensors: Tensor) -> None:
        for name, tensor in tensors.items():
            self.graph.tensors[tensor.number].name = name
        self.graph.outputs = [tensor.number for tensor in tensors.values()]

    def add_metadata(self, name: str, content: bytes) -> None:
        entry = schema.MetadataT()
        entry.name, entry.buffer = name, self._new_buffer(content)
        self.model.metadata = [*(self.model.metadata or []), entry]

    def connect(self, kind: str, operands: Sequence[Any], results: Sequence[Tensor], version: int = 1) -> Any:
        """Append one of TFLite's built-in operations, and return its schema object."""
        code = schema.OperatorCodeT()
        code.builtinCode = code.deprecatedBuiltinCode = getattr(schema.BuiltinOperator, kind)
        code.version = version
        codes = [vars(each) for each in self.model.operatorCodes]
        operator = schema.OperatorT()
        operator.opcodeIndex = [*codes, vars(code)].index(vars(code))
        if operator.opcodeIndex == len(codes):
            self.model.operatorCodes.append(code)
        operator.inputs = [self._as_tensor(operand).number for operand in operands]
        operator.outputs = [result.number for result in results]
        self.graph.operators.append(operator)
        return operator

    def elementwise(self, kind: str, *operands: Any, dtype: str = "float32", version: int = 1) -> Tensor:
        result = self.new_tensor(np.broadcast_shapes(*(getattr(operand, "shape", ()) for operand in operands)), dtype)
        self.connect(kind, operands, [result], version)
        return result

    def reshape(self, x: Tensor, *shape: int) -> Tensor:
        result = self.new_tensor(shape)
        self.connect("RESHAPE", [x, np.array(shape)], [result])
        return result

    def take(self, x: Tensor, indices: Tensor | np.ndarray, axis: int) -> Tensor:
        result = self.new_tensor((*x.shape[:axis], *indices.shape, *x.shape[axis + 1 :]))
        _set_options(self.connect("GATHER", [x, indices], [result]), "GatherOptions", axis=axis)
        return result

    def join_columns(self, left: Tensor, right: Tensor) -> Tensor:
        result = self.new_tensor((left.shape[0], left.shape[1] + right.shape[1]))
        _set_options(self.connect("CONCATENATION", [left, right], [result]), "ConcatenationOptions", axis=1)
        return result

    def softmax(self, x: Tensor) -> Tensor:
        result = self.new_tensor(x.shape)
        _set_options(self.connect("SOFTMAX", [x], [result]), "SoftmaxOptions", beta=1.0)
        return result

    def _as_tensor(self, operand: Any) -> Tensor:
        if isinstance(operand, Tensor):
            return operand
        array = np.asarray(operand)
        dtype = "int32" if array.dtype.kind == "i" else "float32"
        tensor = self.new_tensor(array.shape, dtype)
        self.graph.tensors[tensor.number].buffer = self._new_buffer(array.astype(dtype).tobytes())
        return tensor

    def _new_buffer(self, content: bytes) -> int:
        buffer = schema.BufferT()
        buffer.data = np.frombuffer(content, np.uint8)
        self.model.buffers.append(buffer)
        return len(self.model.buffers) - 1


def _set_options(operator: Any, table: str, **values: float) -> None:
    operator.builtinOptionsType = getattr(schema.BuiltinOptions, table)
    operator.builtinOptions = getattr(schema, f"{table}T")()
    vars(operator.builtinOptions).update(values)
