"""This module carries JSON-RPC over the link between a runner and a worker."""

from typing import Any

from harness.kernel import RunError
from orca_client.rpc import OnNotification, OnRequest, Peer, RpcError, refuse_request
from orca_daemon.fleet.link import LinkError, WorkerLink


class LinkPeer:
    """This class is one end of a link. `answer` handles the other end's requests, and `take` its notifications.

    If `take` fails on a malformed message, the link ends.
    """

    def __init__(
        self,
        link: WorkerLink,
        *,
        answer: OnRequest = refuse_request,
        take: OnNotification = lambda method, params: None,
    ) -> None:
        self._peer = Peer(link.send, answer, take)
        link.on_message = self._receive
        link.ended.add_done_callback(lambda ended: self._peer.end(LinkError(ended.result() or "the link was closed")))

    async def request(self, method: str, **params: object) -> Any:
        """Returns the result of a request. Raises `RunError` for an error reply, or `LinkError` if the link ends."""
        try:
            return await self._peer.request(method, params)
        except RpcError as error:
            raise RunError(str(error), code="refused") from None

    def notify(self, method: str, **params: object) -> None:
        self._peer.notify(method, params)

    async def close(self) -> None:
        await self._peer.stop_answering()

    def _receive(self, message: dict[str, Any]) -> None:
        try:
            if not message.keys() & {"method", "id"}:
                raise ValueError(message)
            self._peer.receive(message)
        except (LookupError, TypeError, ValueError, AttributeError):
            raise LinkError(f"a message has the wrong shape: {message!r:.60}") from None
