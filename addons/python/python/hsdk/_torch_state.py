"""Finds the tensors that a PyTorch module or function reads and keeps between its calls."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for it in code.co_consts:
        yield from _names(it) if isinstance(it, CodeType) else ()


def _used_by(function: FunctionType) -> Iterator[Any]:
    yield getattr(function, "__wrapped__", None)
    if function.__globals__.get("__name__", "").partition(".")[0] == "torch":
        return
    yield from (function.__defaults__, function.__kwdefaults__)
    yield from map(function.__globals__.get, _names(function.__code__))
    for cell in function.__closure__ or ():
        try:
            yield cell.cell_contents
        except ValueError:
            continue


def _held_by(it: Any) -> Iterable[Any]:
    if isinstance(it, dict | list | tuple):
        return list(it.values() if isinstance(it, dict) else it)
    if isinstance(it, FunctionType):
        return _used_by(it)
    if isinstance(it, MethodType):
        return it.__func__, it.__self__, getattr(it.__self__, "__dict__", None)
    if isinstance(it, partial):
        return it.func, it.args, it.keywords
    if callable(it) and not isinstance(it, type | ModuleType):
        return getattr(it, "__dict__", None), getattr(type(it), "forward", type(it).__call__)
    return ()


class Holdings:
    """What can be reached from a callable by attributes of callables, containers, closures and the globals that it names."""

    def __init__(self, root: Any) -> None:
        import torch

        seen, queue = {id(root): root}, [root]
        while queue:
            found = {id(it): it for it in _held_by(queue.pop()) if id(it) not in seen}
            seen |= found
            queue += found.values()
        self._torch = torch
        self._modules = [it for it in seen.values() if isinstance(it, torch.nn.Module)]
        plain = (it for it in seen.values() if type(it) in (torch.Tensor, torch.nn.Parameter))
        self.tensors = [it for it in plain if it.layout == torch.strided and not it.is_meta]
        self._buffers = [(module, *it) for module in self._modules for it in module.named_buffers(recurse=False)]

    def replaced_buffers(self) -> list[str]:
        """The names that have been given other tensors since."""
        return [name for module, name, buffer in self._buffers if getattr(module, name, None) is not buffer]

    @contextmanager
    def restored(self) -> Iterator[None]:
        """Leaves all but parameters as they were, such as the statistics of a batch norm."""
        saved = [(it, it.detach().clone()) for it in self.tensors if type(it) is self._torch.Tensor]
        try:
            yield
        finally:
            with self._torch.inference_mode():
                for tensor, values in saved:
                    if tensor.shape == values.shape and not self._torch.equal(tensor, values):
                        tensor.copy_(values)
            for module, name, buffer in self._buffers:
                now = getattr(module, name, None)
                # One of another shape is a cache that has grown, which the module may have noted.
                if now is not buffer and now is not None and now.shape == buffer.shape:
                    setattr(module, name, buffer)
