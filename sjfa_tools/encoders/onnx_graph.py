"""Every use of onnx and onnxruntime: a network's checks, its metadata, its convolutions, and running it."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from sjfa_tools.encoders.campplus import Convolution
from sjfa_tools.errors import SjfaError

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # onnxruntime reports to its makers unless this is set before it starts

import onnx
import onnxruntime
from google.protobuf.message import DecodeError, Message

_DAMAGED = "is no ONNX network, or is damaged; download it again"
_MAX_MESSAGE = 200


class OnnxGraph:
    def __init__(self, data: bytes) -> None:
        try:
            self._model = onnx.load_model_from_string(data)
        except DecodeError:
            raise SjfaError(_DAMAGED) from None
        if not self._model.graph.node:
            raise SjfaError(_DAMAGED)
        if any(tensor.data_location == tensor.EXTERNAL or tensor.external_data for tensor in _tensors(self._model)):
            raise SjfaError("points at external data, which is never opened; save the network as one file")
        self.metadata, self._data = {entry.key: entry.value for entry in self._model.metadata_props}, data

    def runner(self) -> Callable[[np.ndarray], np.ndarray]:
        """A function from its input to its first output. It uses one thread, since recordings run side by side."""
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level, options.enable_cpu_mem_arena = 1, 4, False
        try:
            session = onnxruntime.InferenceSession(self._data, options, ["CPUExecutionProvider"], enable_fallback=False)
        except Exception as error:  # its exceptions have no common base
            raise SjfaError(f"onnxruntime cannot load it ({_brief(error)}); export or download it again") from None

        def run(batch: np.ndarray) -> np.ndarray:
            try:
                return np.asarray(session.run(None, {session.get_inputs()[0].name: batch})[0])
            except Exception as error:
                raise SjfaError(f"the network does not take an input of shape {batch.shape}: {_brief(error)}") from None

        return run

    def convolutions(self) -> list[Convolution]:
        """In order, each with the batch normalisation before or after it. Raises LookupError for what is unforeseen."""
        graph, producers, consumers = self._model.graph, {}, defaultdict(list)
        constants = {tensor.name: tensor for tensor in graph.initializer}
        for node in graph.node:
            producers[node.output[0]] = node
            for name in node.input:
                consumers[name].append(node)
            if node.op_type == "Constant":
                constants[node.output[0]] = node.attribute[0].t
            elif node.op_type == "Identity" and node.input[0] in constants:
                constants[node.output[0]] = constants[node.input[0]]

        def values(names: Any) -> list[np.ndarray]:
            return [onnx.numpy_helper.to_array(constants[name]).astype(np.float32) for name in names]

        def affine(norm: Any) -> tuple[np.ndarray, np.ndarray]:
            scale, bias, mean, variance = values(norm.input[1:])
            gains = scale / np.sqrt(variance + np.float32(_attributes(norm).get("epsilon", 1e-5)))
            return gains, bias - gains * mean

        def only_after(node: Any) -> Any:
            after, *others = consumers[node.output[0]] or [None]
            return None if others or not after else only_after(after) if after.op_type == "Squeeze" else after

        found, folded = [], set()
        for node in (node for node in graph.node if node.op_type == "Conv"):
            (weights, *biases), given = values(node.input[1:]), _attributes(node)
            weights = weights.reshape(*weights.shape[:2], -1, weights.shape[-1])
            bias = biases[0] if biases else np.zeros(len(weights), np.float32)
            if (after := only_after(node)) and after.op_type == "BatchNormalization":
                gains, offsets = affine(after)
                folded.add(after.output[0])
                weights, bias = weights * gains[:, None, None, None], bias * gains + offsets
            relu = producers.get(node.input[0])
            before = producers.get(relu.input[0]) if relu and relu.op_type == "Relu" else None
            is_norm = before and before.op_type == "BatchNormalization" and before.output[0] not in folded
            in_frequency, in_time = [1, 1, *given.get("strides", [])][-2:]
            shape = (in_frequency, in_time), given.get("dilations", [1])[-1]
            found.append(Convolution(weights, bias.reshape(len(weights)), *shape, *(affine(before) if is_norm else ())))
        return found


def _attributes(node: Any) -> dict[str, Any]:
    return {attribute.name: onnx.helper.get_attribute_value(attribute) for attribute in node.attribute}


def _tensors(message: Message) -> Iterator[Any]:
    """All of them, also those in attributes, subgraphs and functions."""
    if isinstance(message, onnx.TensorProto):
        yield message
        return
    for field, value in message.ListFields():
        if field.message_type:
            for part in [value] if isinstance(value, Message) else value:
                yield from _tensors(part)


def _brief(error: Exception) -> str:
    return " ".join(str(error).rpartition(" : ")[2].split())[:_MAX_MESSAGE]
