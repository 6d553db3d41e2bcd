"""A loopback proxy that breaks connections."""

import contextlib
import socket
import threading
from pathlib import Path


def _shut(*sockets):
    for end in sockets:
        with contextlib.suppress(OSError):
            end.shutdown(socket.SHUT_RDWR)


def _listen_before(target):
    """A listening socket of the same family, and its address."""
    if not target.startswith("unix:"):
        listener = socket.create_server(("127.0.0.1", 0), backlog=256)
        return listener, f"127.0.0.1:{listener.getsockname()[1]}"
    path = target.removeprefix("unix:")
    Path(f"{path}-proxy.fd").symlink_to(f"{path}.fd")
    return socket.create_server(f"{path}-proxy", family=socket.AF_UNIX), f"{target}-proxy"


def _connect(target):
    if not target.startswith("unix:"):
        host, port = target.rsplit(":", 1)
        return socket.create_connection((host, int(port)))
    server = socket.socket(socket.AF_UNIX)
    server.connect(target.removeprefix("unix:"))
    return server


class Proxy:
    """Forwards `address` to a daemon's address. "up" is the direction to the daemon.

    Beside a Unix socket, clients find the daemon's own side socket.
    """

    def __init__(self, target):
        self.target = target
        self.accepted = 0
        self.cuts = 0
        # While set, new connections are closed at once.
        self.refusing = False
        # Bytes in these directions vanish, as on a dead link.
        self.dropping = set()
        self._lock = threading.Lock()
        self._links = []
        self._fuses = {}
        self._listener, self.address = _listen_before(target)
        self._acceptor = threading.Thread(target=self._accept, daemon=True)
        self._acceptor.start()

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        _shut(self._listener)
        self._acceptor.join()
        self._listener.close()
        self.cut()

    def cut(self, choose=list):
        """Breaks the connections that `choose` picks from a list, by default all. Says how many."""
        with self._lock:
            chosen = choose(self._links)
            for link in chosen:
                self._links.remove(link)
                _shut(*link)
            self.cuts += len(chosen)
            return len(chosen)

    def cut_after(self, count, direction):
        """Breaks the connection that carries the byte after the next `count` in that direction."""
        with self._lock:
            self._fuses[direction] = count

    def _accept(self):
        while True:
            try:
                client, _ = self._listener.accept()
            except OSError:
                return
            threading.Thread(target=self._serve, args=(client,), daemon=True).start()

    def _serve(self, client):
        with client, contextlib.suppress(OSError):
            if self.refusing:
                return
            with _connect(self.target) as server:
                link = (client, server)
                for end in link if server.family != socket.AF_UNIX else ():
                    end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                with self._lock:
                    self._links.append(link)
                    self.accepted += 1
                down = threading.Thread(target=self._pump, args=(link, "down"), daemon=True)
                down.start()
                self._pump(link, "up")
                down.join()
                with self._lock, contextlib.suppress(ValueError):
                    self._links.remove(link)

    def _pump(self, link, direction):
        source, sink = link if direction == "up" else reversed(link)
        with contextlib.suppress(OSError):
            while data := source.recv(1 << 18):
                if direction in self.dropping:
                    continue
                allowed = self._burn_fuse(direction, len(data))
                sink.sendall(data[:allowed])
                if allowed < len(data):
                    self.cut(lambda links: [link] if link in links else [])
                    break
        _shut(*link)

    def _burn_fuse(self, direction, count):
        """How many of `count` bytes may pass."""
        with self._lock:
            left = self._fuses.pop(direction, None)
            if left is None:
                return count
            if left >= count:
                self._fuses[direction] = left - count
            return min(left, count)
