"""How a connection ends: its last frames are still read, and a goodbye counts at once."""

import socket
from typing import Any

from websockets.asyncio.server import ServerConnection


class ReadToTheEnd(socket.socket):
    """asyncio closes a socket unread when a send fails, and an e-stop may be waiting in it.

    So a send to a client that has gone passes here, and it is the reading that finds the end.
    """

    def accept(self) -> tuple[socket.socket, Any]:
        accepted, address = super().accept()
        return ReadToTheEnd(fileno=accepted.detach()), address

    def send(self, data: Any, *options: Any) -> int:
        try:
            return super().send(data, *options)
        except ConnectionError:
            return len(data)

    def sendmsg(self, buffers: Any, *options: Any) -> int:
        return self.send(next(iter(buffers)))


class Connection(ServerConnection):
    def data_received(self, data: bytes) -> None:
        super().data_received(data)
        # The library would wait for the client to hang up too, while its base drives on.
        if self.protocol.close_rcvd:
            self.transport.abort()
