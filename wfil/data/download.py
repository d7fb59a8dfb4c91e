"""Fetching an archive: mirrors in order, resumption, and a checksum before anything is unpacked."""

import hashlib
import time
from collections.abc import Sequence
from pathlib import Path

import requests

from wfil.errors import WfilError, bullets
from wfil.progress import log, track

TIMEOUTS = (3, 60)  # Seconds to connect, and to wait for more data.
CHUNK = 1 << 16
PAUSES = (1, 2, 4, 8, 16, 32)  # Seconds before each further try that follows one without progress.
BUSY = (408, 429, 500, 502, 503, 504)


def download(urls: Sequence[str], checksum: str, path: Path) -> None:
    """`checksum` is `algorithm:hex`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f"{path.name}.partial")
    failures = []
    for url in urls:
        try:
            _fetch_checked(url, checksum, partial)
        except (requests.RequestException, WfilError) as error:
            failures.append(f"{url}: {_cause(error)}")
            log.info(failures[-1])
        else:
            partial.replace(path)
            return
    raise WfilError(f"Every mirror failed:{bullets(failures)}")


def matches(path: Path, checksum: str) -> bool:
    algorithm, expected = checksum.split(":")
    with path.open("rb") as file:
        return hashlib.file_digest(file, algorithm).hexdigest() == expected


def _cause(error: Exception) -> str:
    # Both of these are kinds of ConnectionError.
    if isinstance(error, requests.exceptions.SSLError):
        return f"no secure connection ({error}). For a proxy's own certificate, set REQUESTS_CA_BUNDLE"
    if isinstance(error, requests.exceptions.ProxyError):
        return f"the proxy failed ({error})"
    return "no connection" if isinstance(error, requests.ConnectionError) else str(error)


def _fetch_checked(url: str, checksum: str, partial: Path) -> None:
    # Bytes left by an earlier run or mirror may be the wrong ones, so this mirror then gets a clean second try.
    for _ in range(2 if partial.exists() else 1):
        _fetch(url, partial)
        if matches(partial, checksum):
            return
        partial.unlink()
    raise WfilError("it sent a file with the wrong checksum")


def _fetch(url: str, partial: Path) -> None:
    """A mirror that cannot be reached at all is given up at once. One that is busy, or was answering, gets time."""
    first = furthest = _size(partial)
    pauses = iter(PAUSES)
    while True:
        try:
            _fetch_rest(url, partial)
            return
        except requests.RequestException as error:
            if _size(partial) > furthest:
                furthest, pauses = _size(partial), iter(PAUSES)
                continue
            if isinstance(error, requests.HTTPError):
                passing = error.response is not None and error.response.status_code in BUSY
            else:
                passing = furthest > first or not isinstance(error, requests.ConnectionError)
            if not passing or (pause := next(pauses, None)) is None:
                raise
            log.info(f"{url}: {_cause(error)}. Trying again in {pause} s")
            time.sleep(pause)


def _fetch_rest(url: str, partial: Path) -> None:
    have = _size(partial)
    headers = {"Range": f"bytes={have}-", "Accept-Encoding": "identity"}
    with requests.get(url, headers=headers, stream=True, timeout=TIMEOUTS) as response:
        if have and response.status_code == requests.codes.range_not_satisfiable:
            return
        response.raise_for_status()
        chunks = track(response.iter_content(CHUNK), "Downloading", _chunk_count(response))
        start = next(chunks, b"")
        resumed = response.status_code == requests.codes.partial_content
        if not resumed and start.lstrip().lower().startswith((b"<!doctype", b"<html", b"<head", b"<?xml")):
            raise WfilError("it sent a web page, such as a login or an error page, in place of the archive")
        with partial.open("ab" if resumed else "wb") as file:
            file.write(start)
            file.writelines(chunks)


def _chunk_count(response: requests.Response) -> int | None:
    return -(-int(response.headers.get("Content-Length", 0)) // CHUNK) or None


def _size(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0
