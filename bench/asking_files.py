"""Prompts written to a folder and answers read back, for a model that the product cannot call."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from bench.asking import Answer, Task


@dataclass(frozen=True)
class Exchange:
    folder: Path

    def answer(self, tasks: Sequence[Task[Answer]]) -> list[Answer]:
        self.folder.mkdir(parents=True, exist_ok=True)
        answers, faults, waiting = [], [], []
        for task in tasks:
            stem = _stem(task.name, task.prompt)
            prompt, answer = self.folder / f"{stem}.prompt.md", self.folder / f"{stem}.answer.json"
            if not answer.exists():
                prompt.write_text(task.prompt, encoding="utf-8", errors="replace")
                waiting.append(f"  {prompt}")
                continue
            try:
                answers.append(task.read(answer.read_text(encoding="utf-8-sig")))
            except ValueError as error:
                faults.append(f"Cannot use {answer}: {error}")
        if waiting:
            faults.append(
                f"No answer yet to {len(waiting)} of {len(tasks)} prompts. Give each NAME.prompt.md to a "
                "model that has seen nothing else, save its reply as NAME.answer.json, and run this again."
            )
        if faults:
            raise ValueError("\n".join([*faults, *waiting]))
        return answers


def _stem(name: str, prompt: str) -> str:
    """The hash keeps an answer about an older summary from being used again."""
    digest = hashlib.sha256(prompt.encode(errors="replace")).hexdigest()[:10]
    return re.sub(r"[^\w.-]", "-", f"{name}-{digest}")
