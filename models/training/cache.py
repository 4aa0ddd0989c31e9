"""`--cache`: a model's files and checkpoints are reused while its inputs stay the same."""

import hashlib
import json
import shutil
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from models.nn.run import Run


@dataclass(frozen=True)
class StageCache:
    folder: Path | None  # with none, nothing is kept

    def fill(
        self, target: Path, inputs: Callable[[], str], work: Callable[[Run], None], run: Run
    ) -> float:
        """Make `target` by doing the work, or copy it from a run that had the same inputs.

        `inputs` describes all that the work depends on. Returns the seconds that the work took.
        """
        entry = None
        if self.folder:
            key = hashlib.sha256(inputs().encode()).hexdigest()[:20]
            entry = self.folder / f"{target.name}-{key}"
        if entry and entry.exists():
            run.say(f"{target.name}: taken from --cache")
            shutil.copytree(entry / "files", target, dirs_exist_ok=True)
            record = json.loads((entry / "record.json").read_bytes())
            for note in record["notes"]:
                run.note(note)
            run.targets.extend(record["targets"])
            return float(record["seconds"])

        started, notes, stages = time.monotonic(), len(run.notes), len(run.targets)
        work(replace(run, checkpoints=_checkpoints_of(entry)) if entry else run)
        seconds = time.monotonic() - started
        # After a cut, this stage or one that it builds on is not what its inputs would give.
        if entry and not run.cut_stages:
            entry.parent.mkdir(parents=True, exist_ok=True)
            aside = Path(tempfile.mkdtemp(prefix=".", dir=entry.parent))
            shutil.copytree(target, aside / "files")
            record = {
                "seconds": seconds,
                "notes": run.notes[notes:],
                "targets": run.targets[stages:],
            }
            (aside / "record.json").write_text(json.dumps(record), "utf-8")
            aside.rename(entry)
            shutil.rmtree(_checkpoints_of(entry), ignore_errors=True)
        return seconds


def _checkpoints_of(entry: Path) -> Path:
    return entry.with_suffix(".checkpoints")
