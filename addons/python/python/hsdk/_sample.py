"""Tensors on their way out of a graph, and other libraries' arrays on their way in."""

import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _dtypes, _native
from ._dtypes import DType
from ._errors import EDGE_MISMATCH, UNSUPPORTED, Error, caller, refuse

_CPU, _CUDA, _CUDA_HOST = 1, 2, 3
_LEGACY_STREAM = 1
_VERSION = (1, 0)


class Sample:
    """A tensor that the graph has emitted. NumPy, PyTorch and CuPy take it without a copy, by their `from_dlpack`.

    Such an array must not be written, and holds the sample's slot until it is gone. The sample alone holds nothing back.
    """

    __slots__ = ("_sample",)

    def __init__(self, sample: _native.Sample) -> None:
        self._sample = sample

    @property
    def shape(self) -> tuple[int, ...]:
        return self._sample.describe()[0]

    @property
    def dtype(self) -> DType:
        return _dtypes.public(self._sample.describe()[1])

    @property
    def memory(self) -> str:
        return self._sample.describe()[2]

    @property
    def sequence(self) -> int:
        return self._sample.metadata()[0]

    @property
    def frame_id(self) -> int:
        return self._sample.metadata()[1]

    @property
    def is_at_limit(self) -> bool:
        """Whether an `until` region has made it without raising its flag."""
        return self._sample.metadata()[2]

    @property
    def age(self) -> float:
        """The seconds since its frame was captured or sent."""
        return self._sample.metadata()[3]

    def __repr__(self) -> str:
        return f"hsdk.Sample(shape={self.shape}, dtype={self.dtype}, memory={self.memory!r}, frame_id={self.frame_id})"

    def numpy(self) -> NDArray[Any]:
        """Waits for it, and gives a copy of your own, from any memory."""
        try:
            return self._sample.numpy()
        except _native.Refusal as refusal:
            raise Error(refusal.args[0], [caller()]) from None

    def __array__(self, dtype: DType = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(np.from_dlpack(self) if copy is False else self.numpy(), dtype, copy=copy and None)

    def __dlpack_device__(self) -> tuple[int, int]:
        ordinal, is_on_gpu = self._sample.gpu()
        return (_CUDA, ordinal or 0) if is_on_gpu else (_CPU, 0)

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        own = self.__dlpack_device__()
        wanted = own if dl_device is None else tuple(dl_device)
        if wanted != own and (wanted != (_CPU, 0) or copy is False):
            raise BufferError(f"the sample lies on the DLPack device {own}, not on {wanted}")
        is_copy = bool(copy) or wanted != own
        try:
            sample = self._sample.copy(wanted[0] == _CPU) if is_copy else self._sample
            return sample.export(max_version is not None and max_version[0] >= 1, is_copy, _reader(sample, stream))
        except _native.Refusal as refusal:
            raise Error(refusal.args[0], [caller()]) from None


def _reader(sample: _native.Sample, stream: int | None) -> tuple[int, object] | None:
    """The stream whose work may still read an array when that is dropped, and what keeps the stream alive."""
    (ordinal, is_on_gpu), torch, cupy = sample.gpu(), sys.modules.get("torch"), sys.modules.get("cupy")
    if ordinal is None:
        return None
    if is_on_gpu and stream not in (None, -1):
        # The legacy stream waits for each thread's own default stream, which is number 2.
        return (stream if stream and stream > 2 else _LEGACY_STREAM), cupy and cupy.cuda.get_current_stream(ordinal)
    # Pinned memory is named to no stream, but a copy from it need not wait.
    uses_torch = torch is not None and torch.cuda.is_initialized()
    return (torch and uses_torch and torch.cuda.current_stream(ordinal).cuda_stream) or _LEGACY_STREAM, None


def capsule_of(array: Any, copy: bool) -> Any:
    """A DLPack capsule of its elements without gaps, all written. With `copy`, they are no longer the array's own."""
    if isinstance(array, np.ndarray | np.generic):
        if type(array) is not np.ndarray and np.ma.isMaskedArray(array):
            raise refuse(EDGE_MISMATCH, "a tensor has no mask; send the array's `filled()`")
        if array.dtype.kind not in "biufc" or array.dtype.char in "gG":
            raise refuse(EDGE_MISMATCH, f"a tensor cannot hold {array.dtype}")
        dtype = None if array.dtype.isnative else array.dtype.newbyteorder()
        return np.array(array, dtype, copy=copy or None, order="C").__dlpack__(max_version=_VERSION)
    torch, cupy = sys.modules.get("torch"), sys.modules.get("cupy")
    if torch and isinstance(array, torch.Tensor):
        if not array.is_cuda and torch.cuda.is_initialized() and array.is_pinned():
            # It may be the target of a copy that does not block.
            torch.cuda.current_stream().synchronize()
        if copy or not array.is_contiguous() or array.is_conj() or array.is_neg():
            array = array.detach().clone(memory_format=torch.contiguous_format)
        if array.is_cuda:
            torch.cuda.current_stream(array.device).synchronize()
        return torch.utils.dlpack.to_dlpack(array)
    if cupy and isinstance(array, cupy.ndarray):
        with array.device:
            array = cupy.array(array, copy=copy or None, order="C")
            cupy.cuda.get_current_stream().synchronize()
            return array.__dlpack__(stream=-1, max_version=_VERSION)
    if isinstance(array, Sample):
        return array.__dlpack__(stream=-1, max_version=_VERSION, copy=copy)
    if not hasattr(array, "__dlpack__"):
        raise refuse(EDGE_MISMATCH, f"a {type(array).__name__} is no array; make one of it, as with `np.asarray`")
    kind, ordinal = array.__dlpack_device__()
    if kind in (_CPU, _CUDA_HOST):
        return capsule_of(np.from_dlpack(array), copy)
    if kind != _CUDA:
        raise refuse(UNSUPPORTED, f"the array lies on a DLPack device of the type {int(kind)}, which is not CUDA's")
    capsule = array.__dlpack__(stream=_LEGACY_STREAM, max_version=_VERSION, copy=copy or None)
    _native.await_default_stream(ordinal)
    return capsule
