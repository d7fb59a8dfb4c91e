"""Fetching an archive: mirrors in order, resumption, and a checksum before anything is unpacked."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

import requests

from wfil.errors import WfilError, bullets
from wfil.progress import log, track

TIMEOUTS = (3, 60)  # Seconds to connect, and to wait for more data.
CHUNK = 1 << 16
MAX_STALLS = 3  # Transfers in a row that break off without getting further.


def download(urls: Sequence[str], checksum: str, path: Path, remedy: str) -> None:
    """`checksum` is `algorithm:hex`. A file that is already at `path` is checked, and never replaced."""
    if path.exists():
        if not _matches(path, checksum):
            raise WfilError(f"{path} does not have the checksum {checksum}. Move it away, so that it is downloaded.")
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f"{path.name}.partial")
    failures = []
    for url in urls:
        try:
            _fetch_checked(url, checksum, partial)
        except (requests.RequestException, WfilError) as error:
            failures.append(f"{url}: {'no connection' if isinstance(error, requests.ConnectionError) else error}")
            log.info(failures[-1])
        else:
            partial.replace(path)
            return
    raise WfilError(
        f"Could not download {path.name}:{bullets(failures)}\nIf you have that archive, put it at {path}. {remedy}"
    )


def _fetch_checked(url: str, checksum: str, partial: Path) -> None:
    # Bytes left by an earlier run or mirror may be the wrong ones, so this mirror then gets a clean second try.
    for _ in range(2 if partial.exists() else 1):
        _fetch(url, partial)
        if _matches(partial, checksum):
            return
        partial.unlink()
    raise WfilError("it sent a file with the wrong checksum")


def _fetch(url: str, partial: Path) -> None:
    furthest = stalls = 0
    while stalls < MAX_STALLS:
        have = partial.stat().st_size if partial.exists() else 0
        headers = {"Range": f"bytes={have}-", "Accept-Encoding": "identity"}
        with requests.get(url, headers=headers, stream=True, timeout=TIMEOUTS) as response:
            if have and response.status_code == requests.codes.range_not_satisfiable:
                return
            response.raise_for_status()
            chunks = -(-int(response.headers.get("Content-Length", 0)) // CHUNK) or None
            try:
                with partial.open("ab" if response.status_code == requests.codes.partial_content else "wb") as file:
                    file.writelines(track(response.iter_content(CHUNK), partial.stem, chunks))
                return
            except requests.RequestException:
                stalls = 0 if partial.stat().st_size > furthest else stalls + 1
                furthest = max(furthest, partial.stat().st_size)
    raise WfilError("the transfer kept breaking off")


def _matches(path: Path, checksum: str) -> bool:
    algorithm, expected = checksum.split(":")
    with path.open("rb") as file:
        return hashlib.file_digest(file, algorithm).hexdigest() == expected
