"""A GPU for computers without one. Its tensors are the CPU's, with a mark on their memory.

It is as strict as a real one: marked and unmarked tensors never meet, numpy reads no marked one, and, as on Apple's
GPUs, none holds doubles.
"""

import threading
import weakref
from contextlib import contextmanager
from unittest import mock

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

GPU = torch.device("mps")
CROSS_DEVICES = {"copy_", "__set__", "_has_compatible_shallow_copy_type", "view_as", "expand_as", "backward"}
_marked = weakref.WeakSet()


def _tensors(tree):
    return [leaf for leaf in tree_leaves(tree) if isinstance(leaf, Tensor)]


def _on_gpu(tensor):
    return tensor.untyped_storage() in _marked


def _mark(result):
    for tensor in _tensors(result):
        assert tensor.dtype != torch.float64, "The GPU has no doubles"
        _marked.add(tensor.untyped_storage())
    return result


def _names_gpu(value):
    return isinstance(value, str | torch.device) and str(value).startswith(GPU.type)


def _moved(function, tensor, *arguments, **options):
    targets = [each for each in (*arguments, options.get("device")) if isinstance(each, str | torch.device | Tensor)]
    if function is Tensor.cpu or not targets:
        to_gpu = function is not Tensor.cpu and _on_gpu(tensor)
    else:
        to_gpu = _on_gpu(targets[0]) if isinstance(targets[0], Tensor) else _names_gpu(targets[0])
    arguments = ["cpu" if _names_gpu(each) else each for each in arguments]
    result = function(tensor, *arguments, **{name: each for name, each in options.items() if name != "device"})
    result = result if to_gpu == _on_gpu(tensor) else result.clone()
    return _mark(result) if to_gpu else result


def _require_one_device(name, arguments, options):
    tensors = _tensors([arguments, options])
    if name in ("__getitem__", "__setitem__") and _on_gpu(arguments[0]):
        tensors = _tensors([arguments[0], arguments[2:]])  # Its indices may be anywhere.
    places = {_on_gpu(tensor) for tensor in tensors if tensor.ndim or _on_gpu(tensor)}
    assert len(places) < 2 or name in CROSS_DEVICES, f"{name} got tensors on the GPU and on the CPU"
    assert name not in ("numpy", "__array__") or places != {True}, "numpy cannot read the GPU's memory"


class _Pretending(TorchFunctionMode):
    def __torch_function__(self, function, types, arguments=(), options=None):
        options, name = options or {}, getattr(function, "__name__", "")
        if name == "__get__" and _on_gpu(arguments[0]):
            answers = {"device": GPU, "is_cpu": False, "is_mps": True}
            return answers.get(getattr(function.__self__, "__name__", ""), _mark(function(*arguments)))
        if function in (Tensor.to, Tensor.cpu):
            return _moved(function, *arguments, **options)
        _require_one_device(name, arguments, options)
        if name != "_parse_to" and _names_gpu(options.get("device")):
            return _mark(function(*arguments, **options | {"device": "cpu"}).clone())
        result = function(*arguments, **options)
        return _mark(result) if name != "copy_" and any(map(_on_gpu, _tensors([arguments, options]))) else result


@contextmanager
def pretend_gpu():
    run = threading.Thread.run

    def run_pretending(thread):
        with _Pretending():
            run(thread)

    with mock.patch.object(threading.Thread, "run", run_pretending), _Pretending():
        yield GPU
