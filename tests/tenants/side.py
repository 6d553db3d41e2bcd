"""The side socket with no client library."""

import fcntl
import mmap
import os
import socket
import struct

from wire import PATIENCE

ATTACH_RING, FETCH_DESCRIPTOR, FETCH_TICKET, ATTACH_MESSAGE_RINGS = 1, 2, 3, 4
RING_BYTES = 4096
_HEADER = struct.Struct("=4sHHQ")


class RefusedError(Exception):
    pass


def connect(daemon):
    peer = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    peer.settimeout(PATIENCE)
    peer.connect(daemon.unix.removeprefix("unix:") + ".fd")
    return peer


def send(peer, kind, number=0, text="", descriptors=()):
    socket.send_fds(peer, [_HEADER.pack(b"arrd", 1, kind, number) + text.encode()], descriptors)


def answer(peer):
    """The answer's text."""
    packet = peer.recv(512)
    text = packet[_HEADER.size :].decode()
    if _HEADER.unpack_from(packet)[3] != 0:
        raise RefusedError(text)
    return text


def ask(daemon, *request):
    with connect(daemon) as peer:
        send(peer, *request)
        return answer(peer)


def ticket(daemon):
    return ask(daemon, FETCH_TICKET)


def attach_ring(daemon, claim, size=RING_BYTES, kind=ATTACH_RING):
    """Returns the memory."""
    memory = os.memfd_create("ring", os.MFD_ALLOW_SEALING)
    try:
        os.ftruncate(memory, size)
        fcntl.fcntl(memory, fcntl.F_ADD_SEALS, fcntl.F_SEAL_SHRINK)
        ask(daemon, kind, size, claim, [memory])
        return mmap.mmap(memory, size)
    finally:
        os.close(memory)
