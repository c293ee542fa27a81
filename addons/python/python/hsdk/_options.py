"""The choices that are made when a graph is compiled."""

from collections.abc import Sequence
from dataclasses import dataclass
from os import PathLike
from typing import Literal, TypeAlias, TypedDict

Profile: TypeAlias = Literal["standard", "real_time", "research"]
Path: TypeAlias = str | PathLike[str]


class Options(TypedDict, total=False):
    """Each is the option of that name in Rust. Times are in seconds."""

    backend: Literal["cuda", "host"]
    dispatch: Literal["captured", "ordinary"]
    profile: Profile
    streams: Literal["per_partition", "per_device"]
    run_ahead: int
    stall_timeout: float
    restart_limit: int
    restart_back_off: float
    timing: bool
    trace: Path
    save_kernels: tuple[Path, Sequence[str]]
    load_kernels: Path


class BindingOptions(TypedDict, total=False):
    """Where a partition runs. `sms` gives it a Green Context with so many SMs."""

    device: int
    gpu: bool
    cpus: Sequence[int]
    wait: Literal["sleep", "spin"]
    sms: int


@dataclass
class Binding:
    partition: str
    device: int | None = None
    gpu: bool = True
    cpus: Sequence[int] | None = None
    wait: str = "sleep"
    sms: int | None = None
