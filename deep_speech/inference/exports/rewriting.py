"""Restating two operations that LiteRT's converter refuses when several axes have unknown sizes.

Any layer may use them, so this is done once, in the saved graph.
"""

from pathlib import Path

import tensorflow as tf
from tensorflow.core.framework.function_pb2 import FunctionDef
from tensorflow.core.framework.node_def_pb2 import NodeDef
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel


def rewrite_for_litert(saved_model: Path) -> None:
    path = saved_model / tf.saved_model.SAVED_MODEL_FILENAME_PB
    content = SavedModel.FromString(path.read_bytes())
    for function in content.meta_graphs[0].graph_def.library.function:
        nodes = {node.name: node for node in function.node_def}
        for node in nodes.values():
            if node.op == "EnsureShape":
                node.op = "Identity"
                del node.attr["shape"]
            elif node.op == "StridedSlice" and _mask(node, "new_axis"):
                begin = nodes[node.input[1].split(":")[0]]
                _expand_first(function, node, begin.attr["_output_shapes"].list.shape[0].dim[0].size)
    path.write_bytes(content.SerializeToString())


def _expand_first(function: FunctionDef, node: NodeDef, indices: int) -> None:
    """Turns `x[:, None]` into `expand_dims(x, 1)[:, :]`. Bit i of each mask describes index i."""
    new, ellipsis = _mask(node, "new_axis"), _mask(node, "ellipsis")
    axes = [
        index - indices if 0 < ellipsis < 1 << index else index
        for index in range(indices)
        if new >> index & 1
    ]
    for axis in sorted(axes, key=abs):  # from the two ends inwards, so that each stays where it was put
        name = f"{node.name}/new_axis_{axis}"
        constant = function.node_def.add(name=f"{name}/axis", op="Const")
        constant.attr["dtype"].type = tf.int32.as_datatype_enum
        constant.attr["value"].tensor.CopyFrom(tf.make_tensor_proto(axis, tf.int32))
        expanded = function.node_def.add(
            name=name, op="ExpandDims", input=[node.input[0], f"{constant.name}:output:0"]
        )
        expanded.attr["T"].type, expanded.attr["Tdim"].type = node.attr["T"].type, tf.int32.as_datatype_enum
        node.input[0] = f"{name}:output:0"
    node.attr["new_axis_mask"].i = 0
    node.attr["begin_mask"].i |= new
    node.attr["end_mask"].i |= new


def _mask(node: NodeDef, kind: str) -> int:
    """A mask of zero is not saved, and reading it would add an empty, invalid one."""
    return node.attr[f"{kind}_mask"].i if f"{kind}_mask" in node.attr else 0
