"""The daemon's protocol with no client library. A message may be given as a dict of its fields."""

import contextlib
import itertools
import queue
import subprocess
import types
from pathlib import Path

import grpc
import numpy as np
import pytest
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

# Seconds after which a wait is taken for a hang.
PATIENCE = 60


def _compile_protocol():
    # Generated modules would be called arrayd.v1, and so collide with the client.
    root = Path(__file__).resolve().parents[2] / "proto"
    names = [str(path.relative_to(root)) for path in root.glob("arrayd/v1/*.proto")]
    command = ["protoc", "--include_imports", "--descriptor_set_out=/dev/stdout", *names]
    bundled = root / "descriptors.pb"  # The GPU bundle has no protoc.
    compiled = (
        bundled.read_bytes() if bundled.exists() else subprocess.check_output(command, cwd=root)
    )
    pool = descriptor_pool.DescriptorPool()
    for file in descriptor_pb2.FileDescriptorSet.FromString(compiled).file:
        pool.Add(file)
    return [pool.FindFileByName(name) for name in names]


_FILES = _compile_protocol()
_class_of = message_factory.GetMessageClass
METHODS = {
    method.name: method
    for file in _FILES
    for service in file.services_by_name.values()
    for method in service.methods
}

# Every message class and enum value: v1.Hello, v1.DTYPE_INT32.
v1 = types.SimpleNamespace()
for _file in _FILES:
    vars(v1).update({name: _class_of(kind) for name, kind in _file.message_types_by_name.items()})
    for _enum in _file.enum_types_by_name.values():
        vars(v1).update({value.name: value.number for value in _enum.values})


@contextlib.contextmanager
def refused(code, text=""):
    """Expects a call to fail with the status of that name, and with `text` in its message."""
    with pytest.raises(grpc.RpcError) as caught:
        yield
    assert caught.value.code() == grpc.StatusCode[code], caught.value.details()
    assert text in caught.value.details()


def upload(handle, array):
    """The operation that makes `handle` of a small NumPy array."""
    array = np.asarray(array)
    spec = {"dtype": f"DTYPE_{array.dtype.name.upper()}", "shape": array.shape}
    return {"results": [handle], "upload": {"array": spec, "data": array.tobytes()}}


class Wire:
    """A connection of its own. `metadata` goes with every call."""

    def __init__(self, address, *, token=None, metadata=(), tls_ca=None, identity=()):
        """`identity` is a client certificate and its key."""
        self.metadata = [*metadata, *([("authorization", f"Bearer {token}")] if token else [])]
        options = [("grpc.enable_http_proxy", 0), ("grpc.use_local_subchannel_pool", 1)]
        if tls_ca:
            cert, key = [path.read_bytes() for path in identity] or (None, None)
            credentials = grpc.ssl_channel_credentials(tls_ca.read_bytes(), key, cert)
            self.channel = grpc.secure_channel(address, credentials, options)
        else:
            self.channel = grpc.insecure_channel(address, options)

    def call(self, name, request=None, /, **fields):
        """Any method of any service. Where it streams, the request or the answer is an iterable."""
        method = METHODS[name]
        request_class = _class_of(method.input_type)

        def serialize(message):
            if isinstance(message, dict):
                message = request_class(**message)
            return message if isinstance(message, bytes) else message.SerializeToString()

        sides = (method.client_streaming, method.server_streaming)
        stub = getattr(self.channel, "_".join("stream" if side else "unary" for side in sides))(
            f"/{method.containing_service.full_name}/{name}",
            response_deserializer=_class_of(method.output_type).FromString,
        )
        request = fields if request is None else request
        payload = map(serialize, request) if method.client_streaming else serialize(request)
        return stub(payload, metadata=self.metadata, timeout=PATIENCE)

    def open(self, **hello):
        return UnarySession(self, hello)

    def stream(self, **hello):
        return SessionCall(self, hello)


class UnarySession:
    def __init__(self, wire, hello):
        self.wire = wire
        self.welcome = wire.call("OpenSession", hello)
        self.id = self.welcome.session_id
        self._completions = itertools.count(1)

    def execute(self, *operations):
        """Returns the batch's Progress."""
        return self.wire.call("Execute", session_id=self.id, batch={"operations": operations})

    def complete(self, **operation):
        """Gives the operation a completion id, and returns its Completion."""
        progress = self.execute({**operation, "completion": next(self._completions)})
        return progress.completions[0]

    def download(self, handle, dtype):
        completion = self.complete(operands=[{"handle": handle}], download={})
        assert not completion.HasField("error"), completion.error
        return np.frombuffer(completion.data, dtype)

    def close(self):
        self.wire.call("CloseSession", session_id=self.id)


class SessionCall:
    def __init__(self, wire, hello):
        self.wire = wire
        self._requests = queue.SimpleQueue()
        self.call = wire.call("Session", iter(self._requests.get, None))
        self.call.add_done_callback(lambda _, requests=self._requests: requests.put(None))
        self.send(hello=hello)
        self.welcome = next(self.call).welcome
        self.id = self.welcome.session_id

    def send(self, **request):
        """Sends a SessionRequest."""
        self._requests.put(v1.SessionRequest(**request))

    def receive(self):
        """The next Progress, or None if the call has ended well."""
        response = next(self.call, None)
        return None if response is None else response.progress

    def close(self):
        """Closes the sending side."""
        self._requests.put(None)

    def cancel(self):
        self.call.cancel()
