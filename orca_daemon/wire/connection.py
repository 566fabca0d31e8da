"""This module carries JSON-RPC in the frames of the Language Server Protocol, to an editor or to a language server."""

import json
import logging
from collections.abc import Callable, Iterator
from io import BufferedIOBase

from orca_client.framing import BadFrame, FrameReader, frame
from orca_client.rpc import INVALID_REQUEST, PARSE_ERROR, Message, OnNotification, OnRequest, Peer, RpcError
from orca_daemon.wire.transport import MAX_MESSAGE_BYTES

_REFUSALS = {
    BadFrame.NO_LENGTH: "a message needs a Content-Length header",
    BadFrame.TOO_LARGE: f"a message may have at most {MAX_MESSAGE_BYTES:,} bytes",
}

_log = logging.getLogger(__name__)

to_json = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":")).encode


class JsonText(str):
    """A request's result of this type is already JSON, and is sent as it is."""


class Connection(Peer):
    """A connection is a peer that writes framed bytes with `write`, and outlasts any message that it cannot read."""

    def __init__(
        self, write: Callable[[bytes], object], on_request: OnRequest, on_notification: OnNotification
    ) -> None:
        def take(method: str, params: object) -> None:
            try:
                on_notification(method, params)
            except Exception as error:
                _log.warning("Could not take %s: %r", method, error)

        super().__init__(lambda message: write(_framed(message)), on_request, take)

    def receive_frame(self, body: bytes | BadFrame) -> None:
        if isinstance(body, BadFrame):
            self.refuse(None, RpcError(INVALID_REQUEST, _REFUSALS[body]))
            return
        try:
            message = json.loads(body.decode("utf-8-sig", "surrogateescape"))  # Vim sends a buffer's bytes as they are
        except (ValueError, RecursionError) as error:
            self.refuse(None, RpcError(PARSE_ERROR, f"not JSON: {error}"))
        else:
            self.receive(message)


def read_frames(stream: BufferedIOBase) -> Iterator[bytes | BadFrame]:
    """Yields the body of each message in `stream`, until that ends. Blocks."""
    frames = FrameReader(MAX_MESSAGE_BYTES)
    while data := stream.read1(1 << 20):
        yield from frames.feed(data)


def _framed(message: Message) -> bytes:
    if isinstance(result := message.get("result"), JsonText):
        text = f'{{"jsonrpc":"2.0","id":{to_json(message["id"])},"result":{result}}}'
    else:
        text = to_json(message)
    return frame(text.encode("utf-8", "replace"))
