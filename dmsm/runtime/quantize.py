"""Rewriting a float ONNX graph in int8, in place."""

from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

GELU_FLOOR = 0.17  # GELU is never below minus this, so its output needs few negative levels
GELU_ZERO, ZERO = 16, 128


def weight_scales(weight: np.ndarray) -> np.ndarray:
    """A scale for each column of (inputs, outputs) weights, such that no processor saturates.

    Without VNNI, x86 adds the products of two neighbouring inputs in 16 bits. Bounding each
    such pair's sum costs about half a bit, where 7-bit weights would cost a whole one.
    """
    pairs = weight[0:-1:2] + weight[1::2]
    return np.maximum(np.maximum(abs(weight).max(0), abs(pairs).max(0)), 1e-12) / 127


def quantize(model: onnx.ModelProto) -> None:
    """Int8 for a transformer's weight products, with a scale for each token.

    A few tokens are hundreds of times larger than the rest, so one scale for a tensor would
    round most of it to zero. It would also let a vector depend on its batch neighbours.
    Layers that see one vector for each input export as `Gemm`, and stay in float.
    """
    graph = model.graph
    weights = {tensor.name: tensor for tensor in graph.initializer if len(tensor.dims) == 2}
    gelus = {node.output[0] for node in graph.node if node.op_type == "Gelu"}
    nodes: list[onnx.NodeProto] = []
    constants: dict[str, Any] = {}
    done: set[str] = set()

    def constant(value: Any) -> str:
        constants[name := f"int8.{value!r}"] = value
        return name

    def add(op: str, output: str, *inputs: str, **attributes: Any) -> str:
        nodes.append(helper.make_node(op, inputs, [output], **attributes))
        return output

    one, last = constant(np.float32(1)), constant(np.array([-1]))
    for node in graph.node:
        if node.op_type != "MatMul" or node.input[1] not in weights:
            nodes.append(node)
            continue
        (x, w), y = node.input, node.output[0]
        zero, least = (GELU_ZERO, GELU_FLOOR / GELU_ZERO) if x in gelus else (ZERO, 1e-12)
        zero_point = constant(np.uint8(zero))
        if x not in done:
            done.add(x)
            top = add("ReduceMax", f"{x}.top", x if x in gelus else add("Abs", f"{x}.abs", x), last)
            step = add("Div", f"{x}.step", top, constant(np.float32(255 - zero)))
            scale = add("Max", f"{x}.scale", step, constant(np.float32(least)))
            units = add("Mul", f"{x}.units", x, add("Reciprocal", f"{x}.inverse", scale))
            add("QuantizeLinear", f"{x}.int8", units, one, zero_point)
        weight = numpy_helper.to_array(weights[w])
        constants[f"{w}.scale"] = scales = weight_scales(weight)
        weights[w].CopyFrom(numpy_helper.from_array(np.rint(weight / scales).astype(np.int8), w))
        operands = f"{x}.int8", w, one, f"{w}.scale", zero_point
        add("MatMulIntegerToFloat", f"{y}.units", *operands, domain="com.microsoft")
        add("Mul", y, f"{y}.units", f"{x}.scale")
    for name, value in constants.items():
        graph.initializer.append(numpy_helper.from_array(np.asarray(value), name))
    graph.ClearField("node")
    graph.node.extend(nodes)
    model.opset_import.append(helper.make_opsetid("com.microsoft", 1))
