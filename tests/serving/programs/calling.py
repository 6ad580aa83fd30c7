"""Make the calls on each line, and print their outcomes as HTTP's codes."""

import http.client
import json
import re
import sys

import grpc
import pyarrow
from pyarrow import flight

CODES = {"UNAUTHENTICATED": 401, "PERMISSION_DENIED": 403, "OK": 200}
UPGRADE = {"Upgrade": "websocket", "Connection": "Upgrade", "Sec-WebSocket-Version": "13"}


def over_http(port, route, headers, body):
    method, path = route.split()
    if method == "WEBSOCKET":
        method, headers = "GET", {**headers, **UPGRADE, "Sec-WebSocket-Key": "A" * 22 + "=="}
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=60)
    content = json.dumps(body or {}) if method == "POST" else None
    connection.request(method, re.sub("{.*?}", "x", path), content, {"Content-Type": "application/json", **headers})
    status = connection.getresponse().status
    connection.close()
    return status


def encoded(fields):
    values = (encoded(it) if isinstance(it, list) else it.encode() for it in fields)
    return b"".join(bytes([number * 8 + 2, len(it)]) + it for number, it in enumerate(values, 1))


def over_grpc(port, route, headers, body):
    """The body has a word for each of the message's first fields. The first is often the project.

    A list in it is a message within the message.
    """
    with grpc.insecure_channel(f"127.0.0.1:{port}") as channel:
        message = encoded(body if isinstance(body, list) else (body or "").split())
        try:
            channel.unary_unary(route)(message, metadata=list(headers.items()), timeout=60)
        except grpc.RpcError as error:
            return CODES.get(error.code().name, 500)
    return 200


def over_flight(port, route, headers, body):
    options = flight.FlightCallOptions(60, headers=[(key.encode(), value.encode()) for key, value in headers.items()])
    descriptor = flight.FlightDescriptor.for_command(json.dumps(body or {"api": "get_historical_features"}))
    table = pyarrow.table({(body or {}).get("column", "key"): [1]})
    with flight.connect(f"grpc://127.0.0.1:{port}") as client:

        def ticket():
            return client.get_flight_info(descriptor, options).endpoints[0].ticket if body else flight.Ticket("0")

        calls = {
            "list_flights": lambda: list(client.list_flights(options=options)),
            "list_actions": lambda: client.list_actions(options),
            "get_flight_info": lambda: client.get_flight_info(descriptor, options),
            "do_get": lambda: client.do_get(ticket(), options).read_all(),
            "do_action": lambda: list(client.do_action("x", options)),
            "do_put": lambda: client.do_put(descriptor, table.schema, options)[0].close(),
            "do_exchange": lambda: client.do_exchange(descriptor, options)[0].close(),
        }
        try:
            if calls[route]() and route == "list_flights":
                return "commands were listed"
        except flight.FlightUnauthenticatedError:
            return 401
        except flight.FlightUnauthorizedError:
            return 403
        except pyarrow.ArrowException as error:
            return 403 if "FeastPermissionError" in str(error) else 500
    return 200


def call(server, port, route, token, body):
    headers = token if isinstance(token, dict) else {"authorization": f"Bearer {token}"} if token else {}
    return {"grpc": over_grpc, "offline": over_flight}.get(server, over_http)(port, route, headers, body)


for line in sys.stdin:
    print(json.dumps([call(*it) for it in json.loads(line)]), flush=True)
