"""Posting JSON to a server politely: one request at a time, at a limited rate, and waiting longer after a failure."""

import json
import random
import time
from collections.abc import Callable
from email.utils import parsedate_to_datetime
from http import HTTPStatus
from typing import Any, TypeVar

import httpx2

from holdsup import __version__
from holdsup.engine.methods.counts.index.location import host_of
from holdsup.errors import HoldsupError, first_line
from holdsup.files import MB
from holdsup.progress import print_status

TIMEOUT_SECONDS = 60.0
RETRY_WAITS = (1, 2, 4, 8, 16, 32, 64)  # in seconds
MAX_RETRY_AFTER = 600  # a server that wants a longer pause is better asked another time
MAX_INTERVAL = 5.0  # in seconds between requests, however often the server says to slow down
MAX_REPLY_BYTES = MB
MAX_QUOTED_CHARACTERS = 200
TOO_FAST = (HTTPStatus.TOO_MANY_REQUESTS, HTTPStatus.FORBIDDEN)  # gateways turn a hasty client away with either
RESUME = "The answers so far are kept, and the same command goes on from there."

Reply = dict[str, Any]
Answer = TypeVar("Answer")


class _PassingFailure(Exception):
    """A request failed, and may succeed later."""

    def __init__(self, cause: str, retry_after: float = 0) -> None:
        super().__init__(cause)
        self.retry_after = retry_after


class Client:
    """A connection to one server. It follows no redirect, so nothing is sent anywhere else."""

    def __init__(self, address: str, rate: float) -> None:
        """Send at most `rate` requests a second."""
        self.host = host_of(address)
        self._address = address
        self._http = httpx2.Client(timeout=TIMEOUT_SECONDS, headers={"User-Agent": f"holdsup/{__version__}"})
        self._interval = 1 / rate
        self._next_turn = time.monotonic()

    def close(self) -> None:
        """Close the connection."""
        self._http.close()

    def ask(self, request: dict[str, Any], read: Callable[[Reply], Answer], about: str) -> Answer:
        """Post a request until it is answered, and return what `read` makes of the reply.

        `read` raises ValueError for a reply that is no answer. `about` says in an error what was being asked for.
        """
        waits = iter(RETRY_WAITS)
        while True:
            try:
                return read(self._post(request, about))
            except ValueError as error:
                failure = _PassingFailure(f"its reply is not infini-gram's ({first_line(error)})")
            except _PassingFailure as error:
                failure = error
            wait = next(waits, None)
            if wait is None or failure.retry_after > MAX_RETRY_AFTER:
                raise HoldsupError(f"{self.host} did not give {about}: {failure}", f"Try again later. {RESUME}")
            seconds = max(wait * random.uniform(1, 1.25), failure.retry_after)  # so that clients do not return at once
            print_status(f"{self.host}: {failure}. Trying again in {seconds:.0f} s.")
            time.sleep(seconds)

    def _post(self, request: dict[str, Any], about: str) -> Reply:
        response, body = self._exchange(request)
        reply = _parse_reply(body)
        if response.status_code == HTTPStatus.OK and "error" not in reply:
            return reply

        cause = f"HTTP {response.status_code}"
        if message := reply.get("error") or reply.get("message"):
            cause += f", '{_printable(str(message))}'"
        if response.status_code in TOO_FAST:
            self._interval = max(self._interval, min(2 * self._interval, MAX_INTERVAL))
        elif response.status_code != HTTPStatus.REQUEST_TIMEOUT and 300 <= response.status_code < 500:
            raise HoldsupError(f"{self.host} refused to give {about}: {cause}", "Check --index and --server.")
        retry_after = _seconds_to_wait(response.headers.get("Retry-After", ""))
        if retry_after > MAX_RETRY_AFTER:
            cause += f", and it asks for a pause of over {MAX_RETRY_AFTER // 60} minutes"
        raise _PassingFailure(cause, retry_after)

    def _exchange(self, request: dict[str, Any]) -> tuple[httpx2.Response, bytes]:
        """Wait for the next turn, post the request, and return the response with its body."""
        time.sleep(max(0, self._next_turn - time.monotonic()))
        start = time.monotonic()
        self._next_turn = start + self._interval
        body = b""
        try:
            with self._http.stream("POST", self._address, json=request) as response:
                for chunk in response.iter_bytes():
                    body += chunk
                    if len(body) > MAX_REPLY_BYTES:
                        raise _PassingFailure("its reply is over 1 MB")
                    if time.monotonic() - start > TIMEOUT_SECONDS:  # the library's limit is on each read alone
                        raise httpx2.ReadTimeout("the reply trickles")
        except httpx2.InvalidURL:
            raise HoldsupError("--server is not a web address", "Give one such as http://localhost:5000.") from None
        except httpx2.TimeoutException:
            raise _PassingFailure(f"no reply came in {TIMEOUT_SECONDS:g} s") from None
        except httpx2.RequestError as error:
            raise _PassingFailure(f"the connection failed ({_printable(first_line(error))})") from None
        return response, body


def _parse_reply(body: bytes) -> Reply:
    """Return the JSON object in a body. Anything else, such as a gateway's page of HTML, has no fields."""
    try:
        reply = json.loads(body)
    except (ValueError, RecursionError):
        return {}
    return reply if isinstance(reply, dict) else {}


def _seconds_to_wait(retry_after: str) -> float:
    """Read a Retry-After header, which is a number of seconds or a date."""
    if retry_after.isdecimal():
        return float(retry_after)
    try:
        return parsedate_to_datetime(retry_after).timestamp() - time.time()
    except ValueError:
        return 0


def _printable(text: str) -> str:
    """Cut a server's words to one short line, without anything that a terminal would obey."""
    return "".join(character if character.isprintable() else " " for character in text[:MAX_QUOTED_CHARACTERS])
