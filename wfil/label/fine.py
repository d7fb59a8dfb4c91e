"""The fine fit: `wfil learn` on the labels so far, in a process of low priority, so that painting never waits."""

import os
import shutil
import subprocess
import sys
import threading
from collections.abc import Callable, Sequence
from itertools import count
from pathlib import Path

from wfil.errors import WfilError
from wfil.files import write_bytes
from wfil.label.labels import Labels
from wfil.progress import log

PAUSE = 1.5  # Seconds without a stroke before a fit starts.
NICENESS = 19  # Strokes come first.


class FineFits:
    def __init__(
        self, labels: Labels, options: Sequence[str], prepare: Callable[[Path], Callable[[Path], None] | None]
    ) -> None:
        """`prepare` writes a fit's dataset. It gives what to do with the model, or None if it is too early."""
        self._labels, self._options, self._prepare = labels, options, prepare
        self._scratch, self._wake = labels.root / ".fit", threading.Event()
        self._process: subprocess.Popen[str] | None = None
        self._lock, self._closed = threading.Lock(), False
        self._tried = -1
        """The version of the labels that the running or the last fit has."""
        self._model: tuple[int, bytes] | None = None
        self._to_save: int | None = None
        self.busy, self.finished, self.failure, self.saved = False, 0, "", ""
        self._thread = threading.Thread(target=self._work, daemon=True)

    def start(self) -> None:
        self._thread.start()

    @property
    def saving(self) -> bool:
        return self._to_save is not None

    def save(self) -> None:
        """As soon as there is a model of all the labels so far."""
        with self._lock:
            self._to_save, self.saved = self._labels.version, ""
            if self.busy and self._tried < self._to_save and self._process:
                self._process.kill()
            if self.failure:
                self._tried, self.failure = -1, ""
        self._wake.set()

    def close(self) -> None:
        with self._lock:
            self._closed = True
            if self._process:
                self._process.kill()
        self._wake.set()
        shutil.rmtree(self._scratch, ignore_errors=True)

    def _work(self) -> None:
        while not self._closed:
            version = self._labels.version
            self._wake.wait(PAUSE)
            self._wake.clear()
            try:
                if self._labels.version != self._tried and (self.saving or version == self._labels.version):
                    self._fit()
                self._save_if_ready()
            except Exception as error:  # The page shows it, and painting goes on.
                log.debug("The fine fit failed", exc_info=True)
                self.failure, self._to_save = str(error), None
            self.busy = False

    def _fit(self) -> None:
        shutil.rmtree(self._scratch, ignore_errors=True)
        data, model = self._scratch / "labels", self._scratch / f"{os.getpid()}.safetensors"
        self._tried, self.failure = self._labels.version, ""
        if not (use := self._prepare(data)):
            if self.saving:
                raise WfilError("Paint at least one stroke on a class, and one on the background.")
            return
        command = [sys.executable, "-P", "-m", "wfil", "learn", str(data), "-o", str(model), *self._options]
        with self._lock:
            if self._closed or self._labels.version != self._tried:
                return
            self._process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
            os.setpriority(os.PRIO_PROCESS, self._process.pid, NICENESS)
            self.busy = True
        _, errors = self._process.communicate()
        if not self._process.returncode:
            use(model)
            self._model, self.finished = (self._tried, model.read_bytes()), self.finished + 1
        elif self._tried == self._labels.version:  # Otherwise it was stopped, or an image was taken from under it.
            raise WfilError(errors.rpartition("Error: ")[2].strip() or "Learning was stopped. Save to try again.")

    def _save_if_ready(self) -> None:
        with self._lock:
            if self._to_save is not None and self._model and self._model[0] >= self._to_save:
                paths = (self._labels.root / f"model-{number}.safetensors" for number in count(1))
                write_bytes(path := next(path for path in paths if not path.exists()), self._model[1])
                self.saved, self._to_save = str(path), None
                log.info(f"Saved {path}")
