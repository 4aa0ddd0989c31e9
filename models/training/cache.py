"""Keeping finished stages, so that changing one model's settings retrains only that one."""

import hashlib
import json
import shutil
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

from models.nn.run import Run


@dataclass(frozen=True)
class StageCache:
    folder: Path | None

    def fill(self, target: Path, inputs: str, work: Callable[[], None], run: Run) -> float:
        """Make `target` by doing the work, or from a run with the same inputs; give its seconds."""
        key = hashlib.sha256((version("tandem-rec") + inputs).encode()).hexdigest()[:20]
        entry = self.folder / f"{target.name}-{key}" if self.folder else None
        if entry and entry.exists():
            run.say(f"{target.name}: taken from --cache")
            shutil.copytree(entry / "files", target, dirs_exist_ok=True)
            record = json.loads((entry / "record.json").read_bytes())
            for note in record["notes"]:
                run.note(note)
            return float(record["seconds"])

        started, notes = time.monotonic(), len(run.notes)
        work()
        seconds = time.monotonic() - started
        if entry and not run.cut_stages:
            entry.parent.mkdir(parents=True, exist_ok=True)
            aside = Path(tempfile.mkdtemp(prefix=".", dir=entry.parent))
            shutil.copytree(target, aside / "files")
            record = {"seconds": seconds, "notes": run.notes[notes:]}
            (aside / "record.json").write_text(json.dumps(record), "utf-8")
            aside.rename(entry)
        return seconds
