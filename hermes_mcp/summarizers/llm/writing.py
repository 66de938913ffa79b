"""The requests that write one narrative, whoever sends them.

What fits one request is written, or updated, in one. A longer history is read in chunks, all at once and
each by itself; then their summaries are merged in order, onto the stored one.
"""

import asyncio
from collections.abc import Coroutine, Sequence
from dataclasses import dataclass, replace
from typing import Any

from hermes_mcp.model.conversation import fingerprint
from hermes_mcp.model.memory import Narrative
from hermes_mcp.settings import SummarizerSettings
from hermes_mcp.summarizers.base import Assignment, Progress, SavedReplies
from hermes_mcp.summarizers.llm.chat import Prompt, Sender, UnansweredError
from hermes_mcp.summarizers.llm.chunks import Chunk, split_chunks
from hermes_mcp.summarizers.llm.entries import Listing, apply_answer, make_listing
from hermes_mcp.summarizers.llm.prompting import SUMMARY_TAG_TOKENS, Prompter
from hermes_mcp.summarizers.llm.replies import BadReplyError, check_reply, read_answer


@dataclass
class Tally:
    """How many of the planned requests have finished."""

    progress: Progress
    finished: int = 0
    planned: int = 1

    @property
    def advice(self) -> str:
        if not self.finished:
            return ""
        return f"{self.finished} of {self.planned} parts are done and stored: repeat the call to resume."

    async def report(self) -> None:
        await self.progress(self.finished, self.planned)


class Writing:
    """The requests that write one narrative."""

    def __init__(
        self,
        assignment: Assignment,
        prompter: Prompter,
        requests: Sender,
        replies: SavedReplies,
        tally: Tally,
    ) -> None:
        self._assignment, self._prompter, self._requests = assignment, prompter, requests
        self._replies, self._tally = replies, tally

    async def write(self, settings: SummarizerSettings, *, fills_room: bool) -> Narrative:
        previous = self._assignment.previous
        stored = [await self._list_entries(previous)] if previous.items or previous.file_notes else []
        chunks = await asyncio.to_thread(
            split_chunks,
            self._assignment.steps,
            self._assignment.first_step,
            self._prompter.room,
            settings,
            listing_tokens=_count_listings(stored),
            fills_room=fills_room,
        )
        if not chunks:
            return previous
        if len(chunks) == 1 and chunks[0].tokens + _count_listings(stored) <= self._prompter.room:
            await self._tally.report()
            return await self._conclude(stored, chunks[0].text)
        self._tally.planned += len(chunks)
        await self._tally.report()
        listings = [*stored, *await _gather([self._read_part(chunk) for chunk in chunks])]
        while len(groups := _group_listings(listings, self._prompter.room)) > 1:
            self._tally.planned += sum(len(group) > 1 for group in groups)
            listings = await _gather([self._merge(group) for group in groups])
        return await self._conclude(listings, "")

    async def _read_part(self, chunk: Chunk) -> Listing:
        budget = self._prompter.part_budget
        prompt = self._prompter.build("part", budget, conversation=chunk.text, request=chunk.request_before)
        return await self._list_entries(await self._ask(prompt, [], budget))

    async def _merge(self, group: Sequence[Listing]) -> Listing:
        if len(group) == 1:
            return group[0]
        budget = self._prompter.part_budget * 2
        prompt = self._prompter.build("merge", budget, summaries=group)
        return await self._list_entries(await self._ask(prompt, group, budget))

    async def _conclude(self, earlier: Sequence[Listing], conversation: str) -> Narrative:
        """Make the last request.

        Only this last request holds the budget and the latest request, which change from call to call.
        """
        budget = self._assignment.budget
        prompt = self._prompter.build(
            "merge" if not conversation else "update" if earlier else "first",
            budget,
            summaries=earlier,
            conversation=conversation,
            request=self._assignment.latest_request,
        )
        return await self._ask(prompt, earlier, budget)

    async def _list_entries(self, narrative: Narrative) -> Listing:
        """List a narrative in at most half the room, so that any two can be merged."""
        room = min(self._prompter.room // 2 - SUMMARY_TAG_TOKENS, max(2 * self._assignment.budget, 8_000))
        return await asyncio.to_thread(make_listing, narrative, room)

    async def _ask(self, prompt: Prompt, earlier: Sequence[Listing], budget: int) -> Narrative:
        key = fingerprint(self._requests.model, prompt.instructions, prompt.material)
        text = await self._replies.get(key)
        if text is None:
            text = await self._fetch_valid_reply(prompt)
            await self._replies.put(key, text)
        self._tally.finished += 1
        await self._tally.report()
        return await asyncio.to_thread(lambda: apply_answer(earlier, read_answer(text, prompt), budget))

    async def _fetch_valid_reply(self, prompt: Prompt) -> str:
        try:
            return await asyncio.to_thread(check_reply, await self._requests.send(prompt), prompt)
        except BadReplyError as error:
            again = replace(prompt, material=f"{prompt.material} {error.correction}")
        return await asyncio.to_thread(check_reply, await self._requests.send(again), again)


def _count_listings(listings: Sequence[Listing]) -> int:
    return sum(listing.tokens + SUMMARY_TAG_TOKENS for listing in listings)


def _group_listings(listings: Sequence[Listing], room: int) -> list[list[Listing]]:
    """Group neighbours that fit one request. Two always go together, so that merging ends."""
    groups: list[list[Listing]] = [[]]
    for listing in listings:
        if len(groups[-1]) > 1 and _count_listings([*groups[-1], listing]) > room:
            groups.append([])
        groups[-1].append(listing)
    return groups


async def _gather(work: Sequence[Coroutine[Any, Any, Listing]]) -> list[Listing]:
    """Run work concurrently. The first failure stops the rest, and is raised as itself.

    Requests that await a host are no failure: they are gathered, so that it can make them all at once.
    """
    waiting: list[Prompt] = []

    async def run(piece: Coroutine[Any, Any, Listing]) -> list[Listing]:
        try:
            return [await piece]
        except UnansweredError as unanswered:
            waiting.extend(unanswered.prompts)
            return []

    try:
        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(run(piece)) for piece in work]
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from None
    if waiting:
        raise UnansweredError(waiting)
    return [listing for task in tasks for listing in task.result()]
