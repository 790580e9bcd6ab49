"""Brings a results folder of format 1 to format 2. Nothing else in the package knows format 1."""

import json
import math
import re
import struct
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np

from bladderwall.errors import BladderwallError, ResultsError
from bladderwall.labels import Labels
from bladderwall.results import folder
from bladderwall.results.database import Database
from bladderwall.results.encoding import FRAME_VERSION, from_json, pack_frame, to_json
from bladderwall.results.records import Given
from bladderwall.scale import PixelSize
from bladderwall.ultrasound.records import Caliper, FrameMeasurement, Wall
from bladderwall.vocabulary import Cause

_FRAME_HEAD = struct.Struct("<15d4I")
"""Time, two areas, quality, five wall values and three sites' two; then the points' counts and the flags' length."""
_WINDOWS_PATH = re.compile(r"[A-Za-z]:\\|\\\\")
_CAUSES = {
    r"truncated|damaged|is empty": Cause.DAMAGED,
    r"not supported": Cause.UNSUPPORTED,
    r"too (large|long)|more memory": Cause.TOO_LARGE,
    r"cannot be opened": Cause.UNREACHABLE,
    r"outline": Cause.START_OUTLINE,
    r"slice|time point|series": Cause.INCOMPLETE,
}
"""Format 1 kept a failure's message alone."""
_PAGE = 2000


def migrate(database: Database, home: Path) -> None:
    """Do it in one transaction, so that a kill leaves the database as it was, and the next opening starts again."""
    if database.format < folder.FORMAT:
        try:
            with database.transaction(write=True):
                _upgrade(database)
                # Before the commit, so that no earlier release ever opens the new database.
                folder.mark_format(home)
        except ResultsError as error:
            if not database.is_read_only(error):
                raise
            with database.copied():
                _upgrade(database)
    elif folder.stated_format(home) < folder.FORMAT:  # format 1 was killed before it had a database
        folder.mark_format(home)


def _upgrade(database: Database) -> None:
    if database.format == folder.FORMAT:  # another process was quicker
        return
    homes: dict[str, None] = {}
    for scan_id, text in database.rows("SELECT id, record FROM scans"):
        scan = _scan(json.loads(text))
        homes[scan["source"]["home"]] = None
        database.run("UPDATE scans SET record = ? WHERE id = ?", to_json(scan), scan_id)
    for edit_id, text in database.rows("SELECT id, record FROM edits"):
        edit = json.loads(text)
        database.run("UPDATE edits SET record = ? WHERE id = ?", to_json(edit | _seen(edit)), edit_id)
    _upgrade_settings(database, list(homes))
    _upgrade_frames(database)
    database.run(f"PRAGMA user_version = {folder.FORMAT}")


def _scan(scan: dict[str, Any]) -> dict[str, Any]:
    source = scan["source"]
    source |= {"path": _path(source["path"]), "home": _path(source["home"]), "files": [*map(_path, source["files"])]}
    return scan | {"given": _given(scan["given"]), "automatic": _outcome(scan["automatic"])}


def _given(given: dict[str, Any]) -> dict[str, Any]:
    """Format 1 saved whatever a script passed. What is in another form is mended, and what is senseless dropped."""
    labels = {k: v if v is None or k in ("filling_ml", "extra") else str(v) for k, v in given["labels"].items()}
    given = given | {
        "labels": _sound(Labels, labels),
        "start": given["start"] and _path(given["start"]),
        "series": given["series"] and str(given["series"]),
    }
    if not isinstance(size := given["option_size"], dict | None):
        try:
            given["option_size"] = PixelSize.of(size)
        except BladderwallError:
            given["option_size"] = None
    return _sound(Given, given)


def _sound(kind: type, fields: dict[str, Any]) -> dict[str, Any]:
    def is_sound(some: dict[str, Any]) -> bool:
        try:
            from_json(kind, to_json(some))
        except ResultsError:
            return False
        return True

    return fields if is_sound(fields) else {name: value for name, value in fields.items() if is_sound({name: value})}


def _seen(edit: dict[str, Any]) -> dict[str, Any]:
    return {"seen": _outcome(edit["seen"])} if edit["seen"] else {}


def _outcome(outcome: dict[str, Any]) -> dict[str, Any]:
    if made := outcome["provenance"]:
        made["model_files"] = [*map(_path, made["model_files"])]
    if outcome["status"] == "failed":
        causes = (cause for pattern, cause in _CAUSES.items() if re.search(pattern, outcome["message"]))
        outcome["cause"] = next(causes, Cause.OTHER)
    return outcome


def _path(text: str) -> str:
    return PureWindowsPath(text).as_posix() if _WINDOWS_PATH.match(text) else text


def _upgrade_settings(database: Database, homes: list[str]) -> None:
    settings: dict[str, object] = {"homes": homes, folder.REDRAW: True}
    for name, text in database.rows("SELECT name, value FROM settings"):
        if name in ("paths", "starts"):
            settings[name] = [*map(_path, json.loads(text))]
        elif name.startswith("tools "):
            tools = json.loads(text)
            settings[name.replace("tools", "method")] = {
                "name": tools["method"],
                "models": [*map(_path, tools["models"])],
            }
            database.run("DELETE FROM settings WHERE name = ?", name)
    database.run_many("INSERT OR REPLACE INTO settings VALUES (?, ?)", ((k, to_json(v)) for k, v in settings.items()))


def _upgrade_frames(database: Database) -> None:
    """The new column also stops a run of format 1 that is still going from adding to the table."""
    database.run(f"ALTER TABLE frames ADD COLUMN version INTEGER NOT NULL DEFAULT {FRAME_VERSION}")
    query, after = "SELECT rowid, frame, region, data FROM frames WHERE rowid > ? ORDER BY rowid LIMIT ?", 0
    while rows := database.rows(query, after, _PAGE):
        packed = [(pack_frame(_frame(*row))[2], rowid) for rowid, *row in rows]
        database.run_many("UPDATE frames SET data = ? WHERE rowid = ?", packed)
        after = rows[-1][0]


def _frame(frame: int, region: int, data: bytes) -> FrameMeasurement:
    *packed, corners, along, has_wall, flag_length = _FRAME_HEAD.unpack_from(data)
    numbers: list[Any] = [None if math.isnan(number) else number for number in packed]
    end = len(data) - flag_length
    points = np.frombuffer(data[_FRAME_HEAD.size : end], "<f4").reshape(-1, 2)
    wall = None
    if has_wall:
        sites: list[Any] = []
        for index in range(3):
            bwt_mm, dwt_mm = numbers[9 + 2 * index : 11 + 2 * index]
            at = corners + 2 * along + 4 * index
            detrusor = None if math.isnan(points[at + 2, 0]) else points[at + 2 : at + 4]
            sites.append(None if bwt_mm is None else Caliper(points[at : at + 2], bwt_mm, detrusor, dwt_mm))
        outer, inner = points[corners : corners + along], points[corners + along : corners + 2 * along]
        bwt_mm, bwt_sd_mm, dwt_mm, dwt_sd_mm, depth_mm = numbers[4:9]
        wall = Wall(bwt_mm, bwt_sd_mm, dwt_mm, dwt_sd_mm, depth_mm, (sites[0], sites[1], sites[2]), outer, inner)
    time_s, area_px, area_mm2, quality = numbers[:4]
    outline, flags = points[:corners] if corners else None, tuple(data[end:].decode().split())
    return FrameMeasurement(region, frame, time_s, outline, area_px, area_mm2, wall, quality, flags)
