"""A web service whose forked workers search one persisted table.

    python search_service.py
    gunicorn --preload --workers 4 search_service:application
    curl 'localhost:8000/?row=42'

The first command publishes the table, once. $ARRAYD_ADDRESS names a daemon with a state folder, and
$ARRAYD_TOKEN_FILE holds the token, if it wants one.
"""

import json
import os
from urllib.parse import parse_qs
from wsgiref.types import StartResponse, WSGIEnvironment

import arrayd as xp

NAME = "examples/service"
ROWS, WIDTH, NEAREST = 5000, 32, 5

if __name__ == "__main__":
    rows = xp.random.default_rng(0).standard_normal((ROWS, WIDTH))
    (rows / xp.sqrt((rows * rows).sum(axis=1, keepdims=True))).publish(NAME, persist=True)

# With --preload this runs once, before the workers are forked. They all search the same memory.
table = xp.attach(NAME, read_only=True)


def nearest_to(row: int) -> list[int]:
    return list(xp.top_k(table @ table[row], NEAREST)[1].tolist())


def nearest_in_any_version(row: int) -> list[int]:
    global table
    try:
        return nearest_to(row)
    except ConnectionError:
        # After a restart the daemon may not have that very version, and then the table raises for
        # good. This service is content with whatever the name has now.
        table = xp.attach(NAME, read_only=True)
        return nearest_to(row)


def search(query: str) -> tuple[str, dict[str, object]]:
    row = parse_qs(query).get("row", [""])[0]
    if not (row.isdecimal() and len(row) < 10 and int(row) < ROWS):
        return "400 Bad Request", {"error": f"give a row from 0 to {ROWS - 1}"}
    try:
        return "200 OK", {"nearest": nearest_in_any_version(int(row)), "worker": os.getpid()}
    except (ConnectionError, PermissionError, MemoryError, KeyError) as error:
        # The daemon is away, the token is out of date, a quota is full or the name is gone. A later
        # request tries again.
        return "503 Service Unavailable", {"error": str(error)}


def application(environ: WSGIEnvironment, start_response: StartResponse) -> list[bytes]:
    status, answer = search(environ["QUERY_STRING"])
    start_response(status, [("Content-Type", "application/json")])
    return [json.dumps(answer).encode()]
