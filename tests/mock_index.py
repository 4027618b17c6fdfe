"""A small infini-gram server on loopback, which can be told to fail; and index files written the plain way."""

import json
import math
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np

NAME = "v4_tiny_gpt2"


def positions(document, part):
    return [start for start in range(len(document)) if document[start : start + len(part)] == part]


def meetings(documents, first, second, window):
    """The mentions of the rarer sequence that start within `window` tokens of a mention of the other."""
    rare, common = sorted([first, second], key=lambda part: sum(len(positions(doc, part)) for doc in documents))
    return sum(
        any(abs(start - other) <= window for other in positions(document, common))
        for document in documents
        for start in positions(document, rare)
    )


def write_index(folder, shards, width):
    """Write each shard, a list of documents as token ids, in infini-gram's layout."""
    folder.mkdir(parents=True)
    for number, documents in enumerate(shards):
        parts = [b"\xff" * width + np.array(document, f"<u{width}").tobytes() for document in documents]
        text = b"".join(parts)
        pointer_width = math.ceil(math.log2(len(text)) / 8)
        pointers = sorted(range(0, len(text), width), key=lambda start: text[start:])
        (folder / f"tokenized.{number}").write_bytes(text)
        (folder / f"table.{number}").write_bytes(
            b"".join(start.to_bytes(pointer_width, "little") for start in pointers)
        )
        (folder / f"offset.{number}").write_bytes(np.cumsum([0, *map(len, parts[:-1])], dtype="<u8").tobytes())
    return folder


class MockIndex(ThreadingHTTPServer):
    """`faults` maps the number of a request to a function that answers in its place, given the handler."""

    def __init__(self, shards, encode):
        super().__init__(("127.0.0.1", 0), Handler)
        self.shards = shards
        self.documents = [document for shard in shards for document in shard]
        self.encode = encode
        self.address = f"http://127.0.0.1:{self.server_port}/"
        self.requests = []
        self.faults = {}
        self.pair_reply = None  # given for every pair, if it is set
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def answer(self, request):
        ids = request.get("query_ids")
        if ids is None:
            query = request["query"]
            if " AND " in query or " OR " in query:
                return {"error": "that is several terms"}
            ids = self.encode(query) if query else []
        if not ids:
            return {"count": sum(len(document) + 1 for document in self.documents), "approx": False}
        if request["query_type"] == "find":
            counts = [sum(len(positions(document, ids)) for document in shard) for shard in self.shards]
            return {"cnt": sum(counts), "token_ids": ids, "segment_by_shard": [[7, 7 + count] for count in counts]}
        (first,), (second,) = ids
        count = meetings(self.documents, first, second, request["max_diff_tokens"])
        return self.pair_reply or {"count": count, "approx": False}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        fault = self.server.faults.get(len(self.server.requests))
        self.server.requests.append(request)
        if fault:
            fault(self)
        elif request["index"] != NAME:
            self.reply(400, {"error": f"Invalid index: {request['index']}"})
        else:
            self.reply(200, self.server.answer(request))

    def reply(self, status, body, headers=()):
        self.send_response(status)
        for name, value in dict(headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body if isinstance(body, bytes) else json.dumps(body).encode())

    def log_message(self, *_):
        pass


def replies(status, body, headers=()):
    return lambda handler: handler.reply(status, body, headers)


def hangs_up(handler):
    handler.close_connection = True


def stalls(handler):
    time.sleep(1)


def trickles(handler):
    handler.reply(200, b" ")
    try:
        for _ in range(100):
            time.sleep(0.05)
            handler.wfile.write(b" ")
    except OSError:  # the client has given up
        pass
