"""Downloads, against a server on the loopback interface that holds small archives in the real layouts."""

import hashlib
import io
import json
import socket
import tarfile
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
from PIL import Image
from scipy.io import savemat

from tests.project import TABLE, TINY
from wfil.data.dataset import Dataset
from wfil.data.download import download
from wfil.data.unpack import unpack
from wfil.errors import WfilError

CONTENT = np.random.default_rng(0).bytes(400_000)


class Mirror(BaseHTTPRequestHandler):
    """The path's first part says how it behaves: good, cut, wrong, deaf (to Range), busy (after a cut) or page."""

    def do_GET(self):
        _, manner, name = self.path.split("/")
        content = self.server.files.get(name)
        start = 0 if manner == "deaf" else int(self.headers["Range"].removeprefix("bytes=").rstrip("-"))
        self.server.requests.append((manner, start))
        if manner == "busy" and len(self.server.requests) in (2, 3):
            self.send_error(503)
            return
        if manner == "page":
            content, start = b"<!DOCTYPE html><p>Please log in", 0
        if content is None or start >= len(content):
            self.send_error(404 if content is None else 416)
            return
        body = (content[::-1] if manner == "wrong" else content)[start:]
        self.send_response(206 if start else 200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body[: len(content) // 2 + 1] if manner in ("cut", "busy") else body)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), Mirror) as server:
        server.files, server.requests = {"file": CONTENT}, []
        server.urls = lambda name, *manners: [f"http://127.0.0.1:{server.server_port}/{m}/{name}" for m in manners]
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def checksum(content):
    return f"sha256:{hashlib.sha256(content).hexdigest()}"


def test_a_wrong_file_is_dropped_and_a_cut_transfer_resumes(server, tmp_path):
    download(server.urls("gone", "good") + server.urls("file", "wrong", "cut"), checksum(CONTENT), tmp_path / "f")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [CONTENT]
    assert server.requests[:3] == [("good", 0), ("wrong", 0), ("cut", 0)] and server.requests[3][1] > 100_000


@pytest.mark.parametrize("manner", ["good", "deaf"])
@pytest.mark.parametrize("left", [CONTENT[:999], CONTENT, b"other bytes"], ids=["part", "all", "wrong"])
def test_what_an_earlier_run_left_is_used_if_it_is_right(server, tmp_path, manner, left):
    (tmp_path / "f.partial").write_bytes(left)
    download(server.urls("file", manner), checksum(CONTENT), tmp_path / "f")
    assert (tmp_path / "f").read_bytes() == CONTENT


def test_a_mirror_that_is_busy_after_a_cut_gets_time(server, tmp_path, monkeypatch):
    monkeypatch.setattr("wfil.data.download.time.sleep", (pauses := []).append)
    download(server.urls("file", "busy"), checksum(CONTENT), tmp_path / "f")
    assert (tmp_path / "f").read_bytes() == CONTENT and pauses == [1, 2] and server.requests[3][1] > 100_000


def test_a_web_page_does_not_replace_the_part_that_has_come(server, tmp_path):
    (tmp_path / "f.partial").write_bytes(CONTENT[:999])
    with pytest.raises(WfilError, match="sent a web page"):
        download(server.urls("file", "page"), checksum(CONTENT), tmp_path / "f")
    assert (tmp_path / "f.partial").read_bytes() == CONTENT[:999]


def test_a_failed_handshake_is_not_called_no_connection(server, tmp_path):
    with pytest.raises(WfilError, match=r"no secure connection.*SSL"):
        download([server.urls("file", "good")[0].replace("http:", "https:")], checksum(CONTENT), tmp_path / "f")


def packed(files, mode):
    stream = io.BytesIO()
    if mode == "zip":
        with zipfile.ZipFile(stream, "w") as archive:
            for name, content in files.items():
                archive.writestr(name, content)
    else:
        with tarfile.open(fileobj=stream, mode=mode) as archive:
            for name, content in files.items():
                member = tarfile.TarInfo(name)
                member.size = len(content)
                archive.addfile(member, io.BytesIO(content))
    return stream.getvalue()


def test_archives_cannot_write_outside_their_folder(tmp_path):
    (tmp_path / "a.tar").write_bytes(packed({"../escaped": b""}, "w"))
    (tmp_path / "a.zip").write_bytes(packed({"../escaped": b""}, "zip"))
    unpack([tmp_path / "a.zip"], tmp_path / "out")
    with pytest.raises(WfilError, match="safely"):
        unpack([tmp_path / "a.tar"], tmp_path / "out")
    assert not (tmp_path / "escaped").exists()


def encoded(array, kind):
    Image.fromarray(array).save(stream := io.BytesIO(), kind)
    return stream.getvalue()


def photo(number):
    return encoded(np.random.default_rng(number).integers(256, size=(40, 42, 3), dtype=np.uint8), "JPEG")


def voc_archives():
    """Ids 0-3 are VOC's train, 4-5 its val, and 2-8 SBD's. VOC's masks have a void row, and SBD's do not."""
    labels = np.arange(21, dtype=np.uint8).repeat(2)[None].repeat(40, axis=0)
    voc = {f"JPEGImages/{number}.jpg": photo(number) for number in range(10)}
    voc |= {
        f"SegmentationClass/{n}.png": encoded(np.vstack([labels[1:], np.full_like(labels[:1], 255)]), "PNG")
        for n in range(6)
    }
    voc |= {"ImageSets/Segmentation/train.txt": b"0\n1\n2\n3\n", "ImageSets/Segmentation/val.txt": b"4\n5\n"}
    savemat(mat := io.BytesIO(), {"GTcls": {"Boundaries": [], "Segmentation": labels}})
    sbd = {f"cls/{n}.mat": mat.getvalue() for n in range(2, 9)} | {
        "train.txt": b"2\n4\n6\n7\n",
        "val.txt": b"3\n5\n8\n",
    }
    return {
        "voc.tar": packed({f"VOCdevkit/VOC2012/{name}": content for name, content in voc.items()}, "w"),
        "sbd.tgz": packed({f"benchmark_RELEASE/dataset/{name}": content for name, content in sbd.items()}, "w:gz"),
    }


def coco_archives():
    archives, documents = {}, {}
    for split, numbers in {"train2014": range(4), "val2014": range(4, 7)}.items():
        archives[f"{split}.zip"] = packed({f"{split}/{n}.jpg": photo(n) for n in numbers}, "zip")
        squares = [(2 * c + 1, c % 10 * 4, c // 10 * 4) for c in range(80)]
        objects = [
            {"image_id": n, "category_id": c, "iscrowd": 0, "segmentation": [[x, y, x + 4, y, x + 4, y + 4, x, y + 4]]}
            for n in numbers[1:]
            for c, x, y in squares
        ]
        crowds = [
            {"image_id": n, "category_id": 1, "iscrowd": 1, "segmentation": {"size": [40, 42], "counts": [0, 1680]}}
            for n in numbers
        ]
        documents[f"annotations/instances_{split}.json"] = json.dumps({
            "images": [{"id": n, "file_name": f"{n}.jpg", "height": 40, "width": 42} for n in numbers],
            "annotations": objects + crowds,
            "categories": [{"id": c, "name": f"thing {c}"} for c, _, _ in squares],
        }).encode()  # fmt: skip
    return archives | {"annotations.zip": packed(documents, "zip")}


def serve(project, name, archives, urls, **dataset):
    listed = [{"name": file, "checksum": checksum(content), "urls": urls(file)} for file, content in archives.items()]
    small = TINY | {"dataset": name, "novel": [], "width": 96, "base_epochs": 1, "step_epochs": 1, "methods": ["POP"]}
    small["fold_classes"] = "base"
    project.configure(datasets={name: {"archives": listed, **dataset}}, experiments={"tiny": small})


def dataset_of(project):
    return Dataset(*project.stored("index-*/index.sqlite"), *project.stored("unpacked-*/data"))


def test_pascal_is_downloaded_and_trainaug_derived(server, fresh):
    server.files = voc_archives()
    serve(
        fresh, "voc", server.files, lambda file: server.urls(file, "wrong", "good"), benchmark="pascal", trainaug_size=7
    )
    assert fresh.run("results/tiny/table1.csv", "-n")["step"] and not server.requests
    fresh.run("results/tiny/table1.csv")
    dataset = dataset_of(fresh)
    voids = {dataset.name(row)[-5]: 255 in dataset.labels(row) for row in dataset.rows("train")}
    assert voids == dict.fromkeys("0123", True) | dict.fromkeys("678", False)
    assert [dataset.name(row)[-5] for row in dataset.rows("validation")] == ["4", "5"]
    [row] = fresh.table()
    assert (row["data"], row["published_novel"]) == ("sample", "23.51") and row["novel"] != "23.51"

    for archive in fresh.stored("download-*/archive"):
        archive.unlink()
    assert fresh.run("results/tiny/table1.csv") == {}


def test_a_users_own_archive_is_checked_and_never_replaced(server, fresh):
    server.files = voc_archives()
    serve(fresh, "voc", server.files, lambda file: server.urls(file, "good"), benchmark="pascal", trainaug_size=7)
    (own := fresh.folder / "results/_store/archives/voc.tar").parent.mkdir(parents=True)
    own.write_bytes(b"mine")
    assert "voc.tar does not have the checksum" in fresh.error(TABLE, "--forceall") and own.read_bytes() == b"mine"
    own.write_bytes(server.files["voc.tar"])
    fresh.run(TABLE, "--until", "index")
    assert len(server.requests) == 1 and len(dataset_of(fresh).rows("train")) == 7


def test_coco_is_downloaded_and_its_masks_drawn(server, fresh):
    server.files = coco_archives()
    serve(fresh, "coco", server.files, lambda file: server.urls(file, "good"), benchmark="coco")
    fresh.run("results/tiny/table3.csv", "--config", "fold_classes=novel")
    dataset = dataset_of(fresh)
    assert (len(dataset.rows("train")), len(dataset.rows("validation"))) == (3, 2)
    assert (dataset.labels(0)[2:32:4, 2:40:4].ravel() == np.arange(1, 81)).all() and not dataset.labels(0)[33:].any()
    assert fresh.table("results/tiny/table3.csv")[0]["published_novel"] == "18.07"


def test_without_a_network_the_error_names_voc_root_and_the_demo(fresh):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}/"
        serve(fresh, "voc", voc_archives(), lambda file: [url + file], benchmark="pascal")
        output = fresh.error("results/tiny/table1.csv")
    assert "voc_root=PATH" in output and "results/demo/table1.csv" in output
