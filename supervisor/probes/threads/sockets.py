"""Another process's sockets: which is at the other end of which, their deadlines and their traffic."""

import contextlib
import ctypes
import os
import socket
import struct

from ...linux import procfs
from ...linux.libc import libc
from ...model.base import Frozen

_NETLINK_SOCK_DIAG, _SOCK_DIAG_BY_FAMILY, _DUMP_REQUEST = 4, 20, 0x301
_PIDFD_GETFD = 438
_TCP_BYTES_AT = 120  # tcpi_bytes_acked, and then tcpi_bytes_received
_SHOW_PEER_AND_QUEUE, _PEER_ATTRIBUTE, _QUEUE_ATTRIBUTE = 4 | 16, 2, 4


class Socket(Frozen, frozen=True):
    peers: tuple[
        int, ...
    ]  # inodes on this machine: its other end, or the UDP clients that are connected to it
    address: str | None  # of the peer; None if it is not connected
    queued: int = 0  # bytes that it has not read


def sockets(tid: int) -> dict[int, Socket]:
    """The Unix and internet sockets that a process can see."""
    return _unix() | _internet(tid, "tcp") | _internet(tid, "udp")


def _unix() -> dict[int, Socket]:
    """/proc/net/unix names no peers; sock_diag(7) does."""
    request = struct.pack("=BBHIIIQ", socket.AF_UNIX, 0, 0, 0xFFFF_FFFF, 0, _SHOW_PEER_AND_QUEUE, 0)
    header = struct.pack("=IHHII", 16 + len(request), _SOCK_DIAG_BY_FAMILY, _DUMP_REQUEST, 0, 0)
    found: dict[int, Socket] = {}
    try:
        with socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, _NETLINK_SOCK_DIAG) as kernel:
            kernel.settimeout(1)
            kernel.send(header + request)
            while True:
                data = kernel.recv(1 << 16)
                while data:
                    length, kind = struct.unpack_from("=IH", data)
                    if kind != _SOCK_DIAG_BY_FAMILY:
                        return found
                    (inode,) = struct.unpack_from("=I", data, 20)
                    found[inode] = _unix_socket(data[32:length])
                    data = data[(length + 3) & ~3 :]
    except OSError:
        return found


def _unix_socket(attributes: bytes) -> Socket:
    values = {}
    while len(attributes) >= 8:
        length, kind, values[kind] = struct.unpack_from("=HHI", attributes)
        attributes = attributes[(length + 3) & ~3 :]
    peer = values.get(_PEER_ATTRIBUTE)
    return Socket(
        (peer,) if peer else (), None if peer is None else "a Unix socket", values.get(_QUEUE_ATTRIBUTE, 0)
    )


def _internet(tid: int, protocol: str) -> dict[int, Socket]:
    rows = [
        line.split()
        for table in (protocol, f"{protocol}6")
        for line in procfs.read(f"{tid}/net/{table}").splitlines()[1:]
    ]
    # By inode, since listeners may share an address.
    ends = {int(row[9]): (_address(row[1]), _address(row[2])) for row in rows if row[9] != "0"}
    inodes = {addresses: inode for inode, addresses in ends.items()}
    bound = {near: inode for inode, (near, far) in ends.items() if far.endswith(":0")}
    peers: dict[int, list[int]] = {inode: [] for inode in ends}
    for inode, (near, far) in ends.items():
        host, _, port = far.rpartition(":")
        wildcards = (f"0.0.0.0:{port}", f":::{port}") if host == near.rpartition(":")[0] else ()
        if (far, near) in inodes:
            peers[inode].append(inodes[far, near])
        # A UDP server is connected to nobody, nor is a TCP server that has yet to accept.
        elif port != "0" and (server := next(filter(None, map(bound.get, (far, *wildcards))), None)):
            peers[inode].append(server)
            peers[server] += [inode] * (protocol == "udp")
    queued = {int(row[9]): int(row[4].partition(":")[2], 16) for row in rows}
    return {
        inode: Socket(tuple(peers[inode]), None if far.endswith(":0") else far, queued[inode])
        for inode, (_, far) in ends.items()
    }


def _address(text: str) -> str:
    host, port = text.split(":")
    packed = b"".join(struct.pack("=I", int(host[i : i + 8], 16)) for i in range(0, len(host), 8))
    family = socket.AF_INET if len(packed) == 4 else socket.AF_INET6
    return f"{socket.inet_ntop(family, packed).removeprefix('::ffff:')}:{int(port, 16)}"


def timeout_s(pid: int, fd: int, writing: bool) -> float | None:
    """The deadline that the socket itself puts on each blocking call."""
    value = _option(pid, fd, socket.SOL_SOCKET, socket.SO_SNDTIMEO if writing else socket.SO_RCVTIMEO, 16)
    whole, microseconds = struct.unpack("qq", value)
    return whole + microseconds / 1e6 or None


def tcp_bytes(pid: int, fd: int) -> int:
    """Sent and received so far. /proc/PID/io leaves send and recv out."""
    information = _option(pid, fd, socket.IPPROTO_TCP, socket.TCP_INFO, _TCP_BYTES_AT + 16)
    return sum(struct.unpack_from("QQ", information, _TCP_BYTES_AT))


def _option(pid: int, fd: int, level: int, name: int, size: int) -> bytes:
    """Through a copy of the process's descriptor. Zeros if the kernel, or our rights, do not allow that."""
    value = ctypes.create_string_buffer(size)
    with contextlib.suppress(OSError), open(os.pidfd_open(pid), "rb", buffering=0) as process:
        if (copy := libc.syscall(_PIDFD_GETFD, process.fileno(), fd, 0)) >= 0:
            libc.getsockopt(copy, level, name, value, ctypes.byref(ctypes.c_uint(size)))
            os.close(copy)
    return value.raw
