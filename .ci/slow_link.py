"""Joins two new interfaces, `near` and `far`, by a link of 8 Mbit/s and 20 ms. It loses everything while the file `cut` exists."""

import contextlib
import fcntl
import os
import queue
import struct
import threading
import time

TUNSETIFF, IFF_TUN, IFF_NO_PI = 0x400454CA, 0x0001, 0x1000
DELAY, BYTES_PER_SECOND = 0.02, 1e6


def interface(name: bytes) -> int:
    descriptor = os.open("/dev/net/tun", os.O_RDWR)
    fcntl.ioctl(descriptor, TUNSETIFF, struct.pack("16sH22x", name, IFF_TUN | IFF_NO_PI))
    return descriptor


def take(source: int, packets: queue.Queue[tuple[float, bytes]]) -> None:
    free_at = 0.0
    while packet := os.read(source, 1 << 16):
        free_at = max(free_at, time.monotonic()) + len(packet) / BYTES_PER_SECOND
        packets.put((free_at + DELAY, packet))


def give(packets: queue.Queue[tuple[float, bytes]], target: int) -> None:
    while True:
        due, packet = packets.get()
        time.sleep(max(due - time.monotonic(), 0))
        # An interface that is not up yet refuses it.
        with contextlib.suppress(OSError):
            if not os.path.exists("cut"):
                os.write(target, packet)


ends = interface(b"near"), interface(b"far")
for source, target in (ends, ends[::-1]):
    packets: queue.Queue[tuple[float, bytes]] = queue.Queue(100)
    threading.Thread(target=take, args=(source, packets)).start()
    threading.Thread(target=give, args=(packets, target)).start()
