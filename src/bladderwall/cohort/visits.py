"""The order of a study's visits, from their names, and which of a subject's visits is the baseline."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime
from enum import IntEnum
from functools import lru_cache

from bladderwall.cohort.harmless import is_harmless
from bladderwall.cohort.labels import loose_key


class _Tier(IntEnum):
    SCREENING = 0
    BASELINE = 1
    NUMBERED = 2
    ELAPSED = 3
    FOLLOW_UP = 4
    LAST = 5
    UNKNOWN = 6


_EVENT = r"( ?(treatment|tx|therapy|op|operative|surgery|intervention|dose|test))?"
_WORDS = {
    re.compile(pattern): place
    for pattern, place in {
        r"screen(ing)?|run ?in": (_Tier.SCREENING, 0),
        r"base ?(line)?|bl|bsl": (_Tier.BASELINE, 0),
        rf"(pre|before){_EVENT}": (_Tier.BASELINE, 1),
        r"initial|first|start|enroll?ment|inclusion": (_Tier.BASELINE, 2),
        rf"(post|after){_EVENT}": (_Tier.FOLLOW_UP, -1),
        r"follow ?up|fu": (_Tier.FOLLOW_UP, 0),
        r"final|last|end( of (study|treatment))?|eo[st]": (_Tier.LAST, 0),
    }.items()
}
_DAYS = {"h(?:ours?|rs?)?": 1 / 24, "d(?:ays?)?": 1, "w(?:eeks?|ks?)?": 7, "m(?:onths?|os?|ths?)?": 365.25 / 12}
_DAYS["y(?:ears?|rs?)?"] = 365.25
_NUMBER = r"(-?\d{1,3}(?:\.\d)?)"
_ELAPSED = {
    re.compile(rf"(?:{unit} ?{_NUMBER}|{_NUMBER} ?{unit})(?: (?:post|after|follow ?up|fu){_EVENT})?"): days
    for unit, days in _DAYS.items()
}
_NUMBERED = re.compile(r"(?:(follow ?up|fu)|v|visit|t|tp|time ?point|session|ses|scan|) ?(\d\d?)")
_SOUNDS_FIRST = re.compile(r"^(pre|before) |\bbaseline\b")
_DATES = ("%Y %m %d", "%Y%m%d", "%d %B %Y", "%d %b %Y", "%d %b %y", "%d%b%Y", "%B %d %Y", "%b %d %Y", "%B %Y", "%b %Y")
_DAY_OR_MONTH_FIRST = (("%d %m %Y", "%d %m %y"), ("%m %d %Y", "%m %d %y"))
_Place = tuple[_Tier, float]


@dataclass(frozen=True)
class Visit:
    """One subject's visit. `code` is the same for the like visit of every subject, and says nothing of anybody."""

    name: str
    code: str
    order: int
    """Among the study's visits, from 1."""
    is_baseline: bool = False
    is_follow_up: bool = False
    """Whether its change from a baseline is given."""


@lru_cache(maxsize=4096)
def visit_key(name: str) -> object:
    """The same for all spellings of a visit, such as `Week 4` and `4 weeks`, or two times of one day."""
    days = (_date(name, (*_DATES, *own)) for own in _DAY_OR_MONTH_FIRST)
    return _place(name) or tuple(dict.fromkeys(filter(None, days))) or loose_key(name)


def is_understood(name: str) -> bool:
    return not isinstance(visit_key(name), str)


def schedule(names: Mapping[str, Sequence[str]], allowed: Collection[str] = ()) -> dict[str, list[Visit]]:
    """Each subject's visits in order, from their names. Those `allowed` are their own codes."""
    everyone = list(dict.fromkeys(name for own in names.values() for name in own if name))
    readings = _date_readings(everyone)
    places, codes = _named_places(names, [name for name in everyone if name not in readings[0]], allowed)
    placed: dict[str, dict[str, _Place]] = {}
    for subject, own in names.items():
        orders = [sorted(filter(reading.__contains__, own), key=reading.__getitem__) for reading in readings]
        placed[subject] = {name: places[name] for name in own if name in places}
        # Dates are numbered within their subject, unless they have no one order or a named visit may lie between.
        is_sure = orders[0] == orders[-1] and not placed[subject]
        for number, name in enumerate(orders[0], 1):
            placed[subject][name] = place = (_Tier.NUMBERED, number) if is_sure else (_Tier.UNKNOWN, -number)
            codes.setdefault(place, f"visit {number}" if is_sure else f"[date {number}]")
    order = {place: number for number, place in enumerate(sorted(codes), 1)}
    # A name that is not understood could be that of the true baseline.
    tiers = {tier for tier, _ in places.values()}
    first = None if tiers & {_Tier.BASELINE, _Tier.UNKNOWN} else min(places.values(), default=None)
    visits = {}
    for subject, known in placed.items():
        baseline = _baseline(known, first if known.keys() & places.keys() else (_Tier.NUMBERED, 1))
        unnamed = [Visit("", "", 0)] if "" in names[subject] else []
        visits[subject] = unnamed + [
            Visit(name, codes[place], order[place], name == baseline, bool(baseline) and place > known[baseline])
            for name, place in sorted(known.items(), key=lambda item: item[1])
        ]
    return visits


def _named_places(
    names: Mapping[str, Sequence[str]], undated: Sequence[str], allowed: Collection[str]
) -> tuple[dict[str, _Place], dict[_Place, str]]:
    """Where in the study each name lies, and the code of each such place."""
    endings = {name: _understood_end(name) for name in undated}
    for own in names.values():
        # What stands before an ending is passed over only if it tells none of a subject's visits apart.
        parts = {name: ending for name in own if (ending := _understood_end(name)) and name in endings}
        starts = {loose_key(name.removesuffix(ending)) for name, ending in parts.items() if ending != name}
        if len(starts) > 1 or len(set(map(_place, parts.values()))) < len(parts):
            endings |= {name: "" for name, ending in parts.items() if ending != name}
    understood = sorted(filter(endings.get, undated), key=lambda name: endings[name] != name)
    places = {name: place for name in understood if (place := _place(endings[name]))}
    codes = {places[name]: endings[name] for name in understood[::-1]}
    others = [name for name in undated if name not in places]
    baselines = [name for name in others if _SOUNDS_FIRST.search(_words(name))]
    for number, name in enumerate(others, 1):
        places[name] = (_Tier.BASELINE, 9) if [name] == baselines else (_Tier.UNKNOWN, number)
        codes[places[name]] = name if is_harmless(name, allowed) else f"[occasion {number}]"
    # Different words for the baseline are one visit, unless somebody has two of them.
    firsts = {name: place for name, place in places.items() if place[0] == _Tier.BASELINE}
    if all(len(firsts.keys() & set(own)) < 2 for own in names.values()):
        places |= {name: min(firsts.values()) for name in firsts}
    return places, {place: codes[place] for place in places.values()}


def _baseline(own: Mapping[str, _Place], first_in_study: _Place | None) -> str:
    """A subject who missed the study's first visit has none: the next is not put in its place."""
    names = [name for name, place in own.items() if place[0] == _Tier.BASELINE or place == first_in_study]
    return min(names, key=own.__getitem__, default="")


def _words(name: str) -> str:
    return " ".join(re.sub(r"(?<! )-|_", " ", name.casefold()).split())


@lru_cache(maxsize=4096)
def _place(name: str) -> _Place | None:
    words = _words(name)
    for pattern, place in _WORDS.items():
        if pattern.fullmatch(words):
            return place
    for pattern, days in _ELAPSED.items():
        if found := pattern.fullmatch(words):
            elapsed = round(days * float(found[1] or found[2]), 3)
            return (_Tier.BASELINE, 3) if not elapsed else (_Tier.ELAPSED if elapsed > 0 else _Tier.SCREENING, elapsed)
    if found := _NUMBERED.fullmatch(words):
        return _Tier.FOLLOW_UP if found[1] else _Tier.NUMBERED, int(found[2])
    return None


def _understood_end(name: str) -> str:
    """The whole name if it is understood, or else an ending that is, as `V1` of `Smith_V1`."""
    endings = (name[found.end() :] for found in re.finditer(r"^|[ _-]+(?=[^\W\d_])", name))
    return next(filter(_place, endings), "")


def _date_readings(names: Sequence[str]) -> list[dict[str, date]]:
    """The names that are dates, read with the day first and with the month first. One that reads fewer is dropped."""
    dated = [name for name in names if _place(name) is None]
    readings = [{name: day for name in dated if (day := _date(name, (*_DATES, *own)))} for own in _DAY_OR_MONTH_FIRST]
    most = max(readings, key=len).keys()
    return [reading for reading in readings if reading.keys() == most]


def _date(name: str, formats: Iterable[str]) -> date | None:
    bare = re.sub(r"[ t]\d\d?:\d\d.*|(?<=\d)(st|nd|rd|th)\b( of)?", "", name.casefold())
    bare = " ".join(re.split(r"[\W_]+", bare.replace("sept ", "sep ")))
    for each in formats if re.search(r"\d\d", bare) else ():
        with suppress(ValueError):
            if (day := datetime.strptime(bare, each).date()).year >= 1950:
                return day
    return None
