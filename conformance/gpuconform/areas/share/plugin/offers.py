"""Whether a node offers its scheduler the cards that work, while cards come, go and fail.

A plugin may leave out a card that is gone, or keep it and mark it. Where an inventory has no UUIDs, it may also number
the cards as NVML does now or as it did before.
"""

from collections.abc import Sequence

from gpuconform.areas.share.cards import Card
from gpuconform.areas.share.plugin.handshakes import dialect_of, offered_mib, real_cards
from gpuconform.areas.share.plugin.inventories import device_count, ids_of, published, serving, shares_memory, signalled
from gpuconform.areas.share.plugin.registrations import none_missing
from gpuconform.judge.conditions import Seen, condition, seen
from gpuconform.judge.view import View


@condition("node {node} offers just the cards that work", name="offer/in-service")
def in_service(view: View, node: str, failed: list[int]) -> Seen:
    """As `working_cards`, with a plugin that is registered. Only the first thing that is amiss is told."""
    return serving(node)(view) and none_missing(node)(view) and working_cards(node, failed)(view)


@condition("the inventory of node {node} has just the cards that work", name="offer/working-cards")
def working_cards(view: View, node: str, failed: list[int]) -> Seen:
    """For cards of one size. `failed` has the indexes of those that NVML lists and that do not work."""
    working = [card for card in real_cards(view, node) if card.index not in failed]
    (cards, shown), marked = published(view, node), signalled(view, node)
    offered = [card for card in cards if card.index not in marked]
    healthy, per_card = device_count(view, node, "allocatable"), ids_of(view, working[0])
    if any(card.uuid for card in cards):
        are_right = sorted(card.uuid for card in offered) == sorted(card.uuid for card in working)
    elif marked:
        are_right = len(offered) == len(working) and not (failed and marked & {card.index for card in working})
    else:  # then only the device list can say that a card is out
        are_right = healthy == len(working) * per_card
    have_devices = len(working) * per_card <= healthy <= len(cards) * per_card
    marks = f", those with indexes {sorted(marked)} marked unhealthy" if marked else ""
    truth = f"NVML has {len(working)} working card(s) of {working[0].mib} MiB"
    text = f"{truth}, and {shown}{marks}, with {healthy} healthy devices"
    if strangers := sorted({card.uuid for card in offered} - {card.uuid for card in working} - {""}):
        text += f". It offers {', '.join(strangers)}, which is gone or has failed"
    return seen(are_right and have_devices and _have_size(view, offered, working[0]), text, node)


def _have_size(view: View, cards: Sequence[Card], true: Card) -> bool:
    unit = dialect_of(view).resources.unit_mib
    return not shares_memory(view) or all(card.mib == offered_mib(view, true) // unit * unit for card in cards)
