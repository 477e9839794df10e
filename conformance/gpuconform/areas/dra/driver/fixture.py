"""The `driver` fixture: one node with the target's DRA driver, for which the kit is kubelet and scheduler."""

import itertools
import threading
from collections.abc import Callable, Mapping, Sequence

from gpuconform.areas.dra import selectors
from gpuconform.areas.dra.driver import answers, claims, slices
from gpuconform.areas.dra.driver.claims import NodeClaim
from gpuconform.areas.dra.driver.node import DriverNode
from gpuconform.areas.dra.driver.table import driver_table
from gpuconform.areas.dra.kinds import CLAIM, CLASS, SLICE
from gpuconform.areas.dra.reading import DeviceId
from gpuconform.areas.dra.shapes import Request
from gpuconform.engine.fixture import Fixture
from gpuconform.engine.world import World
from gpuconform.judge.conditions import Condition
from gpuconform_clusters.node_roles import DRIVER
from gpuconform_fixtures.dra.calls import Verb
from gpuconform_fixtures.dra.cdi import Unresolved
from gpuconform_fixtures.hosts import hosts_for
from gpuconform_fixtures.stage import KitError

_RETRY = 0.3


class Driver(Fixture):
    """One node with your DRA driver. The kit allocates claims, and makes the kubelet's calls."""

    fixture_name = "driver"
    area = "dra"
    role = DRIVER
    node: DriverNode
    """Set by `start` or `add_node`."""

    def __init__(self, world: World) -> None:
        super().__init__(world)
        if not world.target.has_role(DRIVER):
            world.unsupported("The target has no DRA driver.")
        self.devices: list[DeviceId] = []
        """What each card was first published as."""
        self.last_call = 0
        """The number of the call that the scenario made last. Its repetitions do not count."""
        self._table = driver_table(world.target.tables)
        self._serial = itertools.count(1)
        self._since = -1
        self._under_way: set[int] = set()
        self._is_over = threading.Event()
        world.traffic.append(self._allow_for_calls)

    def first_probe(self) -> Condition:
        self.start()
        return slices.is_alive(self.node.name)

    # The node

    def start(self, cards: int = 2) -> None:
        """Adds the node, and does not wait for its driver."""
        world = self.world
        if world.harness.options.nvml == "real":
            world.not_run("A DRA driver is tested on fake cards only. It needs --nvml fake.")
        host_for = hosts_for(DRIVER, world.implementation, world.stage, world.timing.kit)
        with world.if_allowed("the API resource.k8s.io/v1"):
            world.stage.record(CLAIM, SLICE)
        self.node = DriverNode(world, host_for, cards)
        world.cleanup.callback(self._is_over.set)

    def add_node(self, cards: int = 2) -> None:
        """Adds the node, and waits until its driver has published the cards and has registered. Call it first."""
        self.start(cards)
        self.learn_devices()
        self.world.given(self.is_registered, extra=self.world.timing.startup)

    def await_slices(self) -> None:
        """Gives the driver its time to publish. Devices of which none is a card are taken for a wrong target file."""
        world, node = self.world, self.node.name
        has_any = world.happens(slices.has_devices(node), deadline=world.timing.first_contact)
        if has_any and not world.happens(slices.has_cards(node, 1)):
            raise KitError(
                "The kit cannot tell which card a published device is. Under [dra.driver], set `uuid-attribute` or "
                "`device-name`."
            )

    def learn_devices(self) -> None:
        """Waits until every card is published, and fills `devices`."""
        self.await_slices()
        self.world.given(slices.has_cards(self.node.name, len(self.node.cards)))
        with self.world.frozen():
            found = {each.card: each.id for each in slices.offers(self.world.state, self.node.name)}
        if len(found) < len(self.node.cards):
            raise KitError("The driver has withdrawn a card that it had just published.")
        self.devices = [found[card] for card in sorted(found)]

    @property
    def is_registered(self) -> Condition:
        """The condition that it has registered under the name in its slices, since the last restart."""
        return slices.is_registered(self.node.name, self.devices[0].driver, self._since)

    @property
    def publishes_each_card(self) -> Condition:
        """The condition that each card is published once, for this node, in a complete pool."""
        return slices.is_complete(self.node.name)

    @property
    def keeps_names(self) -> Condition:
        """The condition that each card is published as `devices` has it."""
        return slices.keeps_names(self.node.name, list(map(list, self.devices)))

    def restart_kubelet(self) -> None:
        """That deletes the node's slices too."""
        self._since = self.world.state.entry["seq"]
        self.node.restart_kubelet()

    def restart(self, *, slices_are_lost: bool = False) -> None:
        """Kills the driver and starts it again. A kubelet deletes the slices of one that stays away for 30 s."""
        with self.node.driver_killed():
            self._since = self.world.state.entry["seq"]
            if slices_are_lost:
                self.node.delete_slices()

    def run_pods(self) -> Request:
        """The kubelet prepares the claims of a pod before it runs, and unprepares them before a deleted one goes.

        Returns a request for one of the driver's devices, with which `dra.submit` goes through your scheduler.
        """
        spec = {"selectors": [selectors.of_driver(self.devices[0].driver)]}
        self.world.stage.record(CLASS)
        self.world.stage.create(CLASS.new(self.world.stage.name("driver"), spec=spec))
        self.node.run_pods()
        return Request(of="driver")

    def claims(self, feature: str) -> bool:
        return self.world.target.tables.claims(self.area, feature)

    # The kit as the scheduler

    def create(self, requests: Mapping[str, int | DeviceId], *, name: str = "") -> NodeClaim:
        """A claim and its pod, not yet allocated. Each request is meant for a card, or for any other device."""
        devices = {key: self.devices[each] if isinstance(each, int) else each for key, each in requests.items()}
        return claims.create(self.world, name or f"claim-{next(self._serial)}", devices)

    def allocate(self, claim: NodeClaim) -> NodeClaim:
        """Writes the allocation, reserves the claim for its pod, and binds that."""
        claims.allocate(self.world, claim, self.node.name)
        return claim

    def claim(self, card: int, *, name: str = "") -> NodeClaim:
        """`create` and `allocate` in one, with the request `gpu`."""
        return self.allocate(self.create({"gpu": card}, name=name))

    def remove(self, claim: NodeClaim) -> None:
        """Deletes the claim and its pod, and makes no call."""
        claims.remove(self.world, claim)

    def catch_up(self) -> None:
        """Has a new claim for the last card prepared. A driver that watches claims has then seen all before it."""
        self.world.given(self.prepare(self.claim(len(self.devices) - 1, name="probe")))

    # The kit as the kubelet

    def prepare(self, *batch: NodeClaim) -> Condition:
        """Calls until it succeeds, as a kubelet does. Returns at once, with the condition that it has."""
        return self._insist("prepare", batch)

    def unprepare(self, *batch: NodeClaim) -> Condition:
        """As `prepare`."""
        return self._insist("unprepare", batch)

    def try_prepare(self, *batch: NodeClaim, at_once: int = 1) -> int:
        """Makes one call, or so many together, and waits for the answers. Returns the number of the last."""
        refs = [each.ref for each in batch]
        numbers = [self.node.manager.announce("prepare", refs) for _ in range(at_once)]
        together = threading.Barrier(at_once)

        def send(number: int) -> None:
            together.wait()
            self._call("prepare", batch, number)

        for number in numbers:
            self._in_background(send, number)
        for number in numbers:
            self.world.given(answers.answered(number))
        return self.last_call

    def _insist(self, verb: Verb, batch: Sequence[NodeClaim]) -> Condition:
        refs = [each.ref for each in batch]

        def send(number: int) -> None:
            while not (self._call(verb, batch, number) or self._is_over.wait(_RETRY)):
                number = 0

        self._in_background(send, self.node.manager.announce(verb, refs))
        return answers.succeeded(verb, [each.uid for each in refs], ", ".join(e.name for e in refs), self.last_call)

    def _in_background(self, send: Callable[[int], None], number: int) -> None:
        self.last_call = number
        self._under_way.add(number)
        threading.Thread(target=send, args=(number,), name=f"DRA call {number}", daemon=True).start()

    def _call(self, verb: Verb, batch: Sequence[NodeClaim], number: int) -> bool:
        refs = [each.ref for each in batch]
        try:
            return not self.node.manager.call(self.devices[0].driver, verb, refs, number).problem(refs)
        except Exception as error:  # on this thread it would be lost, and the driver blamed for the silence
            self.node.note("trouble", message=f"A call to the DRA driver could not be made: {error!r}")
            return True
        finally:
            self._under_way.discard(number)

    def _allow_for_calls(self) -> None:
        """A first call has as long as a kubelet gives it, whatever the deadline."""
        if self._under_way:
            self.world.mark_progress()

    # Judging

    def is_exact(self, claim: NodeClaim) -> Condition:
        """The condition that each prepare has given just the claim's devices of this driver, for their requests."""
        own = [each for each in claim.results if each["driver"] == self.devices[0].driver]
        return answers.is_exact(claim.ref.uid, claim.ref.name, own)

    def was_refused(self, claim: NodeClaim, call: int, *, beside: Sequence[NodeClaim] = ()) -> Condition:
        """The condition that a call of `try_prepare` has not prepared the claim. `beside` are the call's others."""
        return answers.refused(call, claim.ref.name, [each.ref.uid for each in beside])

    def gave_the_same(self, claim: NodeClaim) -> Condition:
        """The condition that it has been prepared more than once, always with the same devices and CDI ids."""
        return answers.gives_the_same(claim.ref.uid, claim.ref.name, 2)

    def expect_cdi(self, claim: NodeClaim, *, first: bool = False) -> None:
        """Looks up the ids of the claim's last answer now. They have to give its cards, and no other.

        The `first` time that is PREP-04 in any scenario, and no card at all may mean that `[dra.driver]` is wrong.
        """
        world, (_, name, uid) = self.world, claim.ref
        with world.frozen():
            ids = [id_ for device in list(answers.successes(world.state, uid))[-1][1] for id_ in device["cdi"]]
        try:
            given, problem = self._table.cards_in(self.node.inject(ids), self.node.cards), ""
        except Unresolved as error:
            given, problem = [], f"{error} (the kit reads {{cdi-dir}}, /var/run/cdi and /etc/cdi)"
        problem = problem if ids else "the answer has no CDI id"
        text = f"for claim {name}, {problem}" if problem else f"a container of claim {name} gets the cards {given}"
        self.node.note("dra-cdi", uid=uid, ids=ids, cards=given, problem=problem, text=text)
        own = [card for card, device in enumerate(self.devices) if device in claim.devices.values()]
        owed_to = "PREP-04" if first else ""
        world.expect(answers.cdi_gives_no_more(uid, name, own), requirement=owed_to)
        if first and not given:
            raise KitError(
                "The kit finds no card in the driver's CDI entries. Under [dra.driver], set `cdi-device-file` or "
                "`cdi-variable`."
            )
        world.expect(answers.cdi_gives(uid, name, own), requirement=owed_to)
