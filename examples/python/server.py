"""A booking API on Flask and SQLite that follows docs/protocol.md: writes, look-ups and the fence.

    pip install flask
    flask --app examples/python/server.py run
    npx resilient-fetch check http://127.0.0.1:5000/api/bookings --body '{"room":"12"}' \\
        --lookup '/api/bookings/by-ref/{jobId}' --refused-body '{}'

A key and its booking commit in one transaction, so a crash leaves no doubt. SQLite has one writer at a time, so a copy
or a look-up waits for a running handler, and then finds its answer.
"""

import hashlib
import json
import os
import re
import sqlite3
import time
import uuid
from contextlib import closing, contextmanager
from typing import Callable, Iterator

from flask import Flask, Response, request

DATABASE = os.environ.get("DATABASE", "bookings.db")
KEEP_SECONDS = 24 * 60 * 60
MARK = "§"
SCHEMA = """
CREATE TABLE IF NOT EXISTS bookings (id INTEGER PRIMARY KEY, guest TEXT NOT NULL, room TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS keys (
  scope TEXT, key TEXT, expires_at REAL NOT NULL,
  fence TEXT,                                  -- while the key is free
  fingerprint TEXT, status INTEGER, body BLOB, -- once it is applied
  PRIMARY KEY (scope, key)
);
CREATE INDEX IF NOT EXISTS keys_by_expiry ON keys (expires_at);
"""

app = Flask(__name__)
app.config["MAX_CONTENT_LENGTH"] = 1 << 20
with closing(sqlite3.connect(DATABASE)) as setup:
    setup.executescript(SCHEMA)


def signed_in_user() -> str:
    """Put your own login here. Keys and answers never cross users."""
    return "guest"


@app.post("/api/bookings")
def create_booking() -> Response:
    def book(db: sqlite3.Connection) -> Response:
        form = request.get_json(force=True, silent=True)
        room = form.get("room") if isinstance(form, dict) else None
        if not isinstance(room, str):
            return answer(400, {"error": "room must be a string"})
        booking = db.execute("INSERT INTO bookings (guest, room) VALUES (?, ?)", (signed_in_user(), room))
        return answer(201, {"id": booking.lastrowid, "room": room})

    response = idempotent(book)
    if response.status_code >= 400:
        response.headers["X-Job-Ledger"] = "fence"
    return response


@app.get("/api/bookings/by-ref/<path:job_id>")
def find_booking(job_id: str) -> Response:
    key = key_in(job_id.removesuffix(MARK))
    absent = {"title": "No request is on record", "remembersMs": KEEP_SECONDS * 1000}
    with locked(key) as (db, row):
        if row and row["status"]:
            return answer(200, row["body"], {"X-Job-State": "succeeded", "X-Job-Fingerprint": row["fingerprint"]})
        if not key or not job_id.endswith(MARK):
            return answer(404, absent)
        token = str(uuid.uuid4())
        store(db, key, fence=token)
        return answer(404, {**absent, "fence": token}, {"X-Job-Fence": token})


def idempotent(handler: Callable[[sqlite3.Connection], Response]) -> Response:
    """Runs `handler` once for the request's key. A refusal or an exception undoes it, and leaves the key as it was."""
    key = key_in(request.headers.get("Idempotency-Key", ""))
    if not key:
        return answer(400, {"title": "Idempotency-Key is missing or not valid"})
    fingerprint = fingerprint_of_request()
    token = request.headers.get("X-Job-Fence") or request.args.get("x-job-fence")
    with locked(key) as (db, row):
        if row and row["status"] and row["fingerprint"] != fingerprint:
            return answer(422, {"title": "Idempotency-Key is already used"}, {"X-Job-Reason": "key_conflict"})
        if row and row["status"]:
            return answer(row["status"], row["body"], {"X-Job-State": "succeeded", "Idempotent-Replayed": "true"})
        if row and row["fence"] != token:
            refusal = {"title": "The request needs its key's fence token", "fence": row["fence"]}
            return answer(428, refusal, {"X-Job-Fence": row["fence"]})
        response = handler(db)
        if response.status_code < 400:
            store(db, key, fingerprint=fingerprint, status=response.status_code, body=response.get_data())
        else:
            db.rollback()
        return response


@contextmanager
def locked(key: str | None) -> Iterator[tuple[sqlite3.Connection, sqlite3.Row | None]]:
    """Gives a transaction that has the write lock, and the key's row. It commits before any answer is sent."""
    with closing(sqlite3.connect(DATABASE, timeout=30)) as db, db:
        db.row_factory = sqlite3.Row
        db.execute("BEGIN IMMEDIATE")
        db.execute("DELETE FROM keys WHERE expires_at <= ?", (time.time(),))
        yield db, db.execute("SELECT * FROM keys WHERE scope = ? AND key = ?", (signed_in_user(), key)).fetchone()


def store(db: sqlite3.Connection, key: str, **columns: object) -> None:
    row = {"fence": None, "fingerprint": None, "status": None, "body": None, **columns}
    db.execute(
        "REPLACE INTO keys VALUES (:scope, :key, :expires_at, :fence, :fingerprint, :status, :body)",
        {"scope": signed_in_user(), "key": key, "expires_at": time.time() + KEEP_SECONDS, **row},
    )


def key_in(text: str) -> str | None:
    """A key may be doubled by a proxy, or quoted."""
    if doubled := re.fullmatch(r"(.+), \1", text):
        text = doubled[1]
    if quoted := re.fullmatch(r'"((?:[^"\\]|\\["\\])*)"', text):
        text = re.sub(r"\\(.)", r"\1", quoted[1])
    return text if re.fullmatch(r"[ -~]{1,255}", text) else None


def fingerprint_of_request() -> str:
    pairs = request.query_string.decode("latin-1").split("&")
    query = "&".join(pair for pair in pairs if not pair.startswith("x-job-fence="))
    head = json.dumps([request.method, request.path + (query and f"?{query}"), False], separators=(",", ":"))
    return hashlib.sha256(head.encode() + request.get_data()).hexdigest()


def answer(status: int, body: dict | bytes, headers: dict[str, str] | None = None) -> Response:
    data = body if isinstance(body, bytes) else json.dumps(body)
    return Response(data, status, {"Cache-Control": "no-store", **(headers or {})}, content_type="application/json")
