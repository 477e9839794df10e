"""Pure functions of a history."""

from gpuconform import condition, seen
from gpuconform.areas.api import Kind, invariant

LICENCE = Kind("toy.example/v1", "Licence", "licences")


def holders(view):
    return [each for each in view.all(LICENCE) if "status" in each]


@condition("{count} licences have a slot", name="licences/granted")
def granted(view, count):
    return seen(len(holders(view)) >= count, f"{len(holders(view))} licences have a slot", *view.all(LICENCE))


@invariant("LIC-02")
def no_slot_is_given_twice(view, change):
    if change.kind != LICENCE.key or change.deleted or "status" not in change.new:
        return None
    slot = change.new["status"]["slot"]
    same = [each for each in holders(view) if each["status"]["slot"] == slot]
    return seen(len(same) > 1, f"slot {slot} has {len(same)} holders", *same)
