"""`[dra.driver]`: how the driver's devices and CDI entries name a card."""

import re
from collections.abc import Mapping, Sequence
from typing import Annotated

from pydantic import AfterValidator, Field

from gpuconform.config.area import Section
from gpuconform.config.files import Model
from gpuconform.config.tables import Tables
from gpuconform_clusters.kinds import Obj
from gpuconform_fixtures.dra.cdi import Injection

_PLACE = re.compile(r"\{(index|minor|uuid)\}")


def _names_a_card(text: str) -> str:
    if text and (not _PLACE.search(text) or re.search("[{}]", _PLACE.sub("", text))):
        raise ValueError("should have {index}, {minor} or {uuid}, and no other braces")
    return text


Template = Annotated[str, AfterValidator(_names_a_card)]


class DriverTable(Model):
    """How a DRA driver names a card. The defaults are NVIDIA's."""

    uuid_attribute: str = Field(default="uuid", description="The attribute of a device that has its card's UUID.")
    device_name: Template = Field(
        default="", description='For devices with no such attribute: the name of a card\'s, such as "gpu-{index}".'
    )
    cdi_device_file: Template = Field(
        default="/dev/nvidia{minor}", description="How the path of a card's device file ends, in a CDI entry."
    )
    cdi_variable: str = Field(
        default="NVIDIA_VISIBLE_DEVICES", description="A variable in a CDI entry that lists UUIDs or indexes, or `all`."
    )

    def card_of(self, driver: str, device: Obj, cards: Sequence[Obj]) -> int | None:
        """The index of the card that a published device is. Each of `cards` has `index`, `minor` and `uuid`."""
        if self.device_name:
            found = [card for card in cards if _filled(self.device_name, card).lower() == device["name"]]
        else:
            attributes = {name.removeprefix(f"{driver}/"): each for name, each in device.get("attributes", {}).items()}
            uuid = attributes.get(self.uuid_attribute.removeprefix(f"{driver}/"), {}).get("string")
            found = [card for card in cards if card["uuid"] == uuid]
        return found[0]["index"] if found else None

    def cards_in(self, injection: Injection, cards: Sequence[Obj]) -> list[int]:
        """The indexes of those that a container gets, in either way."""
        listed = {each.strip() for each in injection.env.get(self.cdi_variable, "").split(",")}

        def is_given(card: Obj) -> bool:
            ending = _filled(self.cdi_device_file, card)
            has_file = bool(ending) and any(path.endswith(ending) for path in injection.host_paths)
            return has_file or bool(listed & {"all", card["uuid"], str(card["index"])})

        return [card["index"] for card in cards if is_given(card)]


class DriverSection(Section):
    """The driver's part of `[dra]`."""

    driver: DriverTable = DriverTable()


def driver_table(tables: Tables) -> DriverTable:
    section = tables.sections["dra"]
    assert isinstance(section, DriverSection)
    return section.driver


def _filled(template: str, card: Mapping[str, object]) -> str:
    return _PLACE.sub(lambda match: str(card[match[1]]), template)
