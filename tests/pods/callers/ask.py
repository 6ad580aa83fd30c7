"""Ask each server with each token, all at once, and print the outcomes as HTTP's codes. It runs with Feast's Python."""

import json
import sys
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor

import grpc
from pyarrow import flight

QUESTION = {"features": ["driver_hourly_stats:conv_rate"], "entities": {"driver_id": [1001]}}
GRPC_CODES = {grpc.StatusCode.UNAUTHENTICATED: 401, grpc.StatusCode.PERMISSION_DENIED: 403}
FLIGHT_CODES = {flight.FlightUnauthenticatedError: 401, flight.FlightUnauthorizedError: 403}


def over_http(url, headers):
    body = json.dumps(QUESTION).encode() if "get-online-features" in url else None
    request = urllib.request.Request(url, body, {"Content-Type": "application/json", **headers})
    try:
        return urllib.request.urlopen(request, timeout=120).status
    except urllib.error.HTTPError as error:
        return error.code


def over_grpc(url, headers):
    with grpc.insecure_channel(url.removeprefix("grpc://")) as channel:
        call = channel.unary_unary("/feast.registry.RegistryServer/ListEntities")
        try:
            # The message has one field, the project's name.
            answer = call(b"\n\x08features", metadata=list(headers.items()), timeout=120)
        except grpc.RpcError as error:
            return GRPC_CODES.get(error.code(), str(error.code()))
    return 200 if b"driver_id" in answer else "no entity"


def over_flight(url, headers):
    options = flight.FlightCallOptions(120, headers=[(key.encode(), value.encode()) for key, value in headers.items()])
    with flight.connect(url.replace("flight://", "grpc://")) as client:
        try:
            list(client.list_flights(options=options))
        except flight.FlightError as error:
            return FLIGHT_CODES.get(type(error), type(error).__name__)
    return 200


def ask(url, token):
    way = {"http": over_http, "grpc": over_grpc, "flight": over_flight}[url.partition(":")[0]]
    return way(url, {"authorization": f"Bearer {token}"} if token else {})


urls, tokens = json.loads(sys.argv[1])
with ThreadPoolExecutor(64) as pool:
    asked = {who: {name: pool.submit(ask, url, token) for name, url in urls.items()} for who, token in tokens.items()}
print(json.dumps({who: {name: it.result() for name, it in answers.items()} for who, answers in asked.items()}))
