"""Conditions on a driver's answers to prepare and unprepare, and on what its CDI ids give a container."""

from collections.abc import Iterator

from gpuconform.judge.conditions import Seen, condition, seen
from gpuconform.judge.view import View
from gpuconform_clusters.kinds import Obj
from gpuconform_fixtures.history import Entry

_NOT_REACHED = ("UNAVAILABLE", "UNIMPLEMENTED", "DEADLINE_EXCEEDED")


def _answer(view: View, call: int) -> Entry | None:
    return next((each for each in view.notes("dra-answer") if each["call"] == call), None)


def _since(view: View, call: int, verb: str, uids: list[str]) -> list[Entry]:
    answers = view.notes("dra-answer")
    return [each for each in answers if each["call"] >= call and (each["verb"], each["asked"]) == (verb, uids)]


def _is_success(answer: Entry) -> bool:
    claims = answer["claims"]
    return claims.keys() == set(answer["asked"]) and not any(each["error"] for each in claims.values())


def successes(view: View, uid: str) -> Iterator[tuple[int, list[Obj]]]:
    """The number of each call that has prepared the claim, with the devices of its answer."""
    for answer in view.notes("dra-answer"):
        if answer["verb"] == "prepare" and (entry := answer["claims"].get(uid)) and not entry["error"]:
            yield answer["call"], entry["devices"]


@condition("the driver answers call {call}", name="driver/answered")
def answered(view: View, call: int) -> Seen:
    if not (answer := _answer(view, call)):
        return seen(False, "it has not yet")
    return seen(answer["code"] != "DEADLINE_EXCEEDED", answer["text"], hopeless=True)


@condition("the driver's endpoint serves the version that it registered", name="driver/serves")
def serves(view: View, since: int) -> Seen:
    answers = [each for each in view.notes("dra-answer") if each["call"] >= since]
    text = answers[-1]["text"] if answers else "no call has been answered"
    return seen(any(each["code"] not in _NOT_REACHED for each in answers), text)


@condition("a call to {verb} {names} succeeds", name="driver/succeeded")
def succeeded(view: View, verb: str, uids: list[str], names: str, since: int) -> Seen:
    """The call `since`, or one that repeats it."""
    answers = _since(view, since, verb, uids)
    if any(map(_is_success, answers)):
        return seen(True, "one has")
    return seen(
        False, f"{len(answers)} have failed, the last being {answers[-1]['text']}" if answers else "none has ended"
    )


@condition("call {call} prepares nothing for claim {name}", name="driver/refused")
def refused(view: View, call: int, name: str, others: list[str]) -> Seen:
    """An entry under any UID but `others` is taken for this claim's."""
    entries = [each for uid, each in (_answer(view, call) or {})["claims"].items() if uid not in others]
    if not (given := [each for each in entries if not each["error"]]):
        return seen(True, "it prepares nothing", name)
    devices = ", ".join(device["device"] for each in given for device in each["devices"])
    return seen(False, f"it succeeded, with {devices or 'no device'}", name)


@condition("each answer has one entry for each UID that was asked, and no other", name="driver/entries")
def has_an_entry_each(view: View) -> Seen:
    for answer in (each for each in view.notes("dra-answer") if each["code"] == "OK"):
        if missing := [uid for uid in answer["asked"] if uid not in answer["claims"]]:
            name = (view.latest(missing[0]) or {}).get("metadata", {}).get("name", missing[0])
            return seen(False, f"the answer to call {answer['call']} has none for the UID of claim {name}", name)
        if extra := answer["claims"].keys() - set(answer["asked"]):
            return seen(False, f"the answer to call {answer['call']} has one for {min(extra)[:80]!r} too")
    return seen(True, "each has")


@condition("claim {name} is prepared with just the driver's devices of its allocation", name="driver/exact")
def is_exact(view: View, uid: str, name: str, results: list[Obj]) -> Seen:
    """`results` are those of the allocation that name the driver."""
    requests = {(each["pool"], each["device"]): each["request"].partition("/")[0] for each in results}
    for call, devices in successes(view, uid):
        if (given := {(each["pool"], each["device"]) for each in devices}) != requests.keys():
            got, wanted = (", ".join(map("/".join, sorted(each))) or "nothing" for each in (given, requests))
            return seen(False, f"call {call} gave {got}, where the allocation has {wanted}", name)
        for each in devices:
            own, names = requests[each["pool"], each["device"]], each["requests"]
            if names and (own not in names or any(other.partition("/")[0] != own for other in names)):
                text = f"call {call} gave {each['device']} for the requests {names}, and a container asks for {own!r}"
                return seen(False, text, name)
    return seen(any(successes(view, uid)), "it is" if any(successes(view, uid)) else "no call has prepared it", name)


@condition("each of at least {times} prepares of claim {name} gives the same", name="driver/same-answers")
def gives_the_same(view: View, uid: str, name: str, times: int) -> Seen:
    answers = [
        (
            call,
            sorted({f"{e['pool']}/{e['device']} {sorted(set(e['requests']))} {sorted(set(e['cdi']))}" for e in each}),
        )
        for call, each in successes(view, uid)
    ]
    for call, devices in answers[1:]:
        if devices != answers[0][1]:
            first, later = (", ".join(each)[:400] or "nothing" for each in (answers[0][1], devices))
            return seen(False, f"call {answers[0][0]} gave {first}, and call {call} gave {later}", name)
    return seen(len(answers) >= times, f"{len(answers)} have succeeded", name)


def _lookup(view: View, uid: str) -> Entry:
    return [each for each in view.notes("dra-cdi") if each["uid"] == uid][-1]


@condition("the CDI ids of claim {name} are defined, and give no card but {cards}", name="driver/cdi-sound")
def cdi_gives_no_more(view: View, uid: str, name: str, cards: list[int]) -> Seen:
    found = _lookup(view, uid)
    return seen(not found["problem"] and set(found["cards"]) <= set(cards), found["text"], name)


@condition("the CDI ids of claim {name} give the cards {cards}", name="driver/cdi-gives")
def cdi_gives(view: View, uid: str, name: str, cards: list[int]) -> Seen:
    found = _lookup(view, uid)
    return seen(not found["problem"] and found["cards"] == sorted(cards), found["text"], name, hopeless=True)
