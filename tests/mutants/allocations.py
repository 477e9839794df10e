"""Allocators that give a claim the wrong devices, or miss the right ones."""

from gpuconform_reference.scheduler.devices import objects, pools, results, room, search, selectors
from gpuconform_reference.scheduler.devices.pools import Inventory
from gpuconform_reference.scheduler.devices.search import Search
from mutants import DRA, mutant, replaces


@mutant("DRA-01", neighbour="DRA-02", target=DRA)
@replaces(Search.__init__)
def remembers_one_taken_device_for_each_pool(original, self, inventory, classes, uses, node):
    latest = {device.pool: device for device, held in uses.items() if held}
    original(self, inventory, classes, {device: uses[device] for device in latest.values()}, node)


@mutant("DRA-02", neighbour="DRA-03", target=DRA)
@replaces(Search.allows)
def serves_each_request_of_a_claim_from_the_same_free_devices(original, self, pick, picks, uses):
    seen = tuple(each for each in picks if each.claim is not pick.claim or each.request is pick.request)
    return original(self, pick, seen, self.uses_with(seen))


@mutant("DRA-02", neighbour="DRA-03", target=DRA)
@replaces(results.config)
def copies_the_config_of_a_class_for_its_first_request_only(original, claim, picks, classes):
    firsts = {each.request.device_class: each for each in reversed(picks)}
    return original(claim, list(firsts.values()), classes)


@mutant("DRA-04", neighbour="DRA-09", target=DRA)
@replaces(Inventory.on)
def offers_every_pool_to_every_node(original, self, node):
    return list(self.devices.values())


@mutant("DRA-04", neighbour="DRA-09", target=DRA)
@replaces(results.node_term)
def writes_no_node_selector(original, picks):
    return {}


@mutant("DRA-06", neighbour="DRA-02", target=DRA)
@replaces(Search.candidates)
def selectors_of_a_request_replace_those_of_its_class(original, self, claim, request):
    if not request.selectors:
        return original(self, claim, request)
    classes = {name: each._replace(selectors=[]) for name, each in self.classes.items()}
    return original(Search(self.inventory, classes, self.uses, self.node), claim, request)


@mutant("DRA-06", neighbour="DRA-02", target=DRA)
@replaces(selectors.holds)
def skips_a_selector_that_it_cannot_evaluate(original, expression, device):
    try:
        return original(expression, device)
    except selectors.Unallocatable:
        return True


@mutant("DRA-08", neighbour="DRA-02", target=DRA, cases=("is_taken",))
@replaces(Search.candidates)
def takes_all_to_mean_all_that_are_free(original, self, claim, request):
    return [each for each in original(self, claim, request) if request.number or self.allows(each, (), self.uses)]


@mutant("DRA-08", neighbour="DRA-02", target=DRA, cases=("is_taken",))
@replaces(Search._solutions)
def is_content_with_all_of_no_devices(original, self, wanted, picks):
    if wanted and any(not each.number and not self.candidates(wanted[0][0], each) for each in wanted[0][1]):
        return self._solutions(wanted[1:], picks)
    return original(self, wanted, picks)


@mutant("DRA-08", neighbour="DRA-14", target=DRA, cases=("rest_of_a_pool",))
@replaces(pools.is_complete)
def does_not_count_the_slices_of_a_pool(original, pool):
    return True


@mutant("DRA-09", neighbour="DRA-02", target=DRA)
@replaces(search.keeps)
def takes_two_missing_attributes_for_equal(original, constraint, pick, siblings):
    name = constraint.get("matchAttribute")
    return all(each.device.attributes.get(name) == pick.device.attributes.get(name) for each in siblings)


@mutant("DRA-09", neighbour="DRA-02", target=DRA)
@replaces(search.keeps)
def applies_a_constraint_within_each_request(original, constraint, pick, siblings):
    return original(constraint, pick, [each for each in siblings if each.request is pick.request])


@mutant("DRA-10", neighbour="DRA-11", target=DRA)
@replaces(objects._alternatives)
def takes_the_last_alternative_that_fits(original, obj):
    return original(obj)[::-1]


@mutant("DRA-10", neighbour="DRA-02", target=DRA)
@mutant("DRA-11", neighbour="DRA-08", target=DRA, cases=("after-a-count",))
@replaces(objects._alternatives)
def keeps_the_count_of_the_first_alternative(original, obj):
    """As in kube-scheduler 1.34, for `All`."""
    first, *others = original(obj)
    return [first, *(each._replace(number=first.number or each.number) for each in others)]


@mutant("DRA-11", neighbour="DRA-10", target=DRA, cases=("after-all",))
@replaces(Search.candidates)
def lists_all_devices_once_for_each_request(original, self, claim, request):
    """As in kubernetes#137347."""
    if request.number:
        return original(self, claim, request)
    first = next(alternatives[0] for alternatives in claim.requests if request in alternatives)
    return [each._replace(request=request) for each in original(self, claim, first)]


@mutant("DRA-14", neighbour="DRA-02", target=DRA)
@replaces(pools.current)
def moves_to_a_new_generation_once_the_old_one_is_gone(original, pool):
    lowest = min(each.generation for each in pool)
    return [each for each in pool if each.generation == lowest]


@mutant("DRA-16", neighbour="DRA-02", target=DRA)
@replaces(room.holders)
def counts_admin_access_as_use(original, uses, device):
    return list(uses.get(device, ()))


@mutant("DRA-16", neighbour="DRA-02", target=DRA)
@replaces(room.is_free)
def wants_a_free_device_for_admin_access(original, inventory, uses, device, use):
    return original(inventory, uses, device, use._replace(admin=False))


@mutant("DRA-23", neighbour="DRA-02", target=DRA, cases=("rules_out", "burst"))
@replaces(Search.allows)
def starts_each_search_with_full_counters(original, self, pick, picks, uses):
    counted = {pick.device.id, *(each.device.id for each in picks)}
    return original(self, pick, picks, {device: uses[device] for device in counted if device in uses})


@mutant("DRA-23", neighbour="DRA-24", target=DRA, cases=("of_one_claim",))
@replaces(Search.allows)
def takes_counters_only_when_the_search_is_over(original, self, pick, picks, uses):
    return original(self, pick, picks, {**self.uses, pick.device.id: uses.get(pick.device.id, ())})


@mutant("DRA-24", neighbour="DRA-23", target=DRA)
@replaces(Search._combinations)
def fills_cards_that_are_begun_and_never_goes_back(original, self, candidates, number, picks):
    in_use = (each for each in self.inventory.on(self.node) if room.holders(self.uses, each.id))
    begun = {name for each in in_use for name in each.consumes}
    for candidate in sorted(candidates, key=lambda each: begun.isdisjoint(each.device.consumes)):
        if number and self.allows(candidate, picks, self.uses_with(picks)):
            picks, number = (*picks, candidate), number - 1
    return [] if number else [picks]


@mutant("DRA-24", neighbour="DRA-23", target=DRA, cases=("first-card",))
@replaces(Search.allows)
def keeps_the_counters_of_a_partition_that_broke_a_constraint(original, self, pick, picks, uses):
    """As in kubernetes#140436."""
    dropped = vars(self).setdefault("dropped", {})
    siblings = [each for each in picks if each.claim is pick.claim]
    if not all(search.keeps(each, pick, siblings) for each in pick.claim.constraints):
        dropped[pick.device.id] = [pick.use]
    return original(self, pick, picks, {**uses, **dropped})


@mutant("DRA-25", neighbour="DRA-02", target=DRA, cases=("eight_shares", "rounded_up"))
@replaces(room.can_share)
def compares_a_share_with_the_whole_capacity(original, device, uses):
    return all(original(device, [each]) for each in uses)


@mutant("DRA-25", neighbour="DRA-26", target=DRA, cases=("rounded_up",))
@replaces(room.rounded)
def knows_the_minimum_of_a_policy_but_not_its_step(original, capacity, asked):
    limits = capacity.policy.get("validRange", {}) | {"step": "1"}
    return original(capacity._replace(policy=capacity.policy | {"validRange": limits}), asked)


@mutant("DRA-25", neighbour="DRA-23", target=DRA, cases=("shared_half",))
@replaces(room.has_counters)
def counts_no_counters_for_a_device_that_is_shared(original, inventory, uses, device):
    """As in kubernetes#139034."""
    return original(inventory, {id_: [u for u in held if u.share is None] for id_, held in uses.items()}, device)


@mutant("DRA-25", neighbour="DRA-02", target=DRA, cases=("eight_shares",))
@replaces(results.result)
def derives_the_share_id_from_the_request_and_the_device(original, pick):
    return original(pick._replace(claim=pick.claim._replace(uid="")))


@mutant("DRA-26", neighbour="DRA-25", target=DRA, cases=("next_device",))
@replaces(Search.candidates)
def stops_at_the_first_shareable_device(original, self, claim, request):
    """As in kubernetes#133705."""
    found = original(self, claim, request)
    return found[:1] if found and found[0].device.shareable else found


@mutant("DRA-26", neighbour="DRA-25", target=DRA, cases=("spans",))
@replaces(Search._combinations)
def looks_for_the_next_device_in_the_same_slice(original, self, candidates, number, picks):
    """Where kube-scheduler 1.34 runs off the end of the slice."""
    begun = {each.device.slice for each in picks if candidates and each.request is candidates[0].request}
    return original(self, [each for each in candidates if begun <= {each.device.slice}], number, picks)


def tolerating(pick, effect):
    tolerations = [*pick.request.tolerations, {"operator": "Exists", "effect": effect}]
    return pick._replace(request=pick.request._replace(tolerations=tolerations))


@mutant("DRA-27", neighbour="DRA-02", target=DRA, cases=("no-schedule",))
@replaces(search.is_tolerated)
def heeds_only_taints_that_evict(original, pick):
    return original(tolerating(pick, "NoSchedule"))


@mutant("DRA-27", neighbour="DRA-02", target=DRA, cases=("no-execute",))
@replaces(search.is_tolerated)
def leaves_no_execute_to_the_eviction_controller(original, pick):
    return original(tolerating(pick, "NoExecute"))


@mutant("DRA-27", neighbour="DRA-02", target=DRA)
@replaces(results.result)
def does_not_repeat_tolerations(original, pick):
    """As in kubernetes#134434."""
    return original(pick._replace(request=pick.request._replace(tolerations=[])))
