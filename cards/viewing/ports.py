"""Ports on loopback."""

import socket

LOOPBACK = "127.0.0.1"


def free_port(wanted: int = 0) -> int:
    """`wanted`, or for 0 any port that is free. OSError if it is taken."""
    with socket.create_server((LOOPBACK, wanted)) as listener:
        return listener.getsockname()[1]


def is_listening(port: int) -> bool:
    with socket.socket() as connection:
        return connection.connect_ex((LOOPBACK, port)) == 0
