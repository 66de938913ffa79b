"""Reading a host's log record by record, keeping only what its conversation needs."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from hermes_mcp.hosts.logs.json_values import Fault, JsonValues, Value
from hermes_mcp.hosts.logs.reader import LogReader, Record, RecordReader, Transcript
from hermes_mcp.hosts.logs.sizes import Sizes
from hermes_mcp.hosts.logs.unpacking import unpack
from hermes_mcp.results import Notice


def read_log(
    host: RecordReader, values: Iterable[Value], faults: Sequence[Fault], sizes: Sizes, folders: Sequence[str]
) -> Transcript:
    """Read a log. One that continues another file is completed from its host's folders and from `folders`."""
    records = list(_keep_records(host, values, sizes))
    warnings = _report_torn_lines(faults)
    if isinstance(host, LogReader):
        records, gaps = _add_earlier_parts(host, records, sizes, folders)
        warnings += gaps
    log = host.read(records)
    return replace(log, warnings=[*warnings, *log.warnings])


def report_damage(faults: Sequence[Fault]) -> list[Notice]:
    if not faults:
        return []
    where = f"line {faults[0].line} of {faults[0].file}"
    return [Notice("damaged_log", f"Left out a damaged record at {where} ({len(faults)} in all).")]


def _report_torn_lines(faults: Sequence[Fault]) -> list[Notice]:
    """Warn of torn lines. A host that was killed leaves one and later writes on, so the rest is read."""
    return report_damage([fault for fault in faults if not fault.is_unfinished])


def _keep_records(host: RecordReader, values: Iterable[Value], sizes: Sizes) -> Iterator[Record]:
    for record in host.condense(value.data for value in values if isinstance(value.data, dict)):
        sizes.count_kept(len(json.dumps(record, ensure_ascii=False, separators=(",", ":"))))
        yield record


def _add_earlier_parts(
    host: LogReader, records: list[Record], sizes: Sizes, folders: Sequence[str]
) -> tuple[list[Record], list[Notice]]:
    """Add the records of the files that a log continues. Its own header stays first."""
    headers, later = records[:1], records[1:]
    warnings: list[Notice] = []
    name, sizes.name = sizes.name, f"{sizes.name}, with the log that it continues,"
    while headers and (earlier := host.earlier_part(headers[-1], host.list_roots(folders))):
        part = []
        if earlier.path:
            with unpack(earlier.path, str(earlier.path), sizes) as files:
                values = JsonValues(files, sizes, end=earlier.size)
                part = list(_keep_records(host, values, sizes))
            warnings += _report_torn_lines(values.faults)
        if not part or part[0] in headers:
            gap = f"{name} continues a log that was not found, so its earlier turns are left out."
            warnings.append(Notice("incomplete_log", f"{gap} Add that log's folder to transcripts.folders."))
            break
        headers.append(part[0])
        later[:0] = part
    return [*headers[:1], *later], warnings
