"""Claim controllers that take a name for an object."""

from dataclasses import replace

from gpuconform_reference.claims import reading, sets
from gpuconform_reference.claims.draft import Draft
from mutants import mutant, replaces

KNOWN = {}


@mutant("SET-14", neighbour="SET-01", cases=("vms_of_one_name",))
@replaces(reading.snapshot)
def knows_vms_by_name_alone(original, names, objects):
    snapshot = original(names, objects)
    return replace(snapshot, vms=tuple({vm.name: vm for vm in snapshot.vms}.values()))


@mutant("SET-14", neighbour="SET-01", cases=("vms_of_one_name",))
@replaces(sets.find_sets)
def looks_for_the_claims_of_a_vm_in_every_namespace(original, draft):
    vms, namespaces = draft.vms, {claim.namespace for claim in draft.claims.values()}
    draft.vms = {(key, each): replace(vm, namespace=each) for key, vm in vms.items() for each in namespaces}
    found = original(draft)
    draft.vms = vms
    return found


@mutant("SET-14", neighbour="ATT-01", cases=("vmis_of_one_name",))
@replaces(Draft.vmi_of)
def keeps_a_claim_attached_while_any_vmi_of_that_name_lives(original, self, claim):
    own = original(self, claim)
    live = (vmi for vmi in self.vmis.values() if vmi.name == claim.attached_to and not vmi.final)
    return own if own and not own.final else next(live, own)


@mutant("SET-15", neighbour="SET-01")
@replaces(reading._vm)
def only_ever_adds_to_the_claims_of_a_vm(original, names, obj):
    vm = original(names, obj)
    KNOWN[vm.key] = tuple(dict.fromkeys((*KNOWN.get(vm.key, ()), *vm.references)))
    return replace(vm, references=KNOWN[vm.key])


@mutant("SET-15", neighbour="SET-01", cases=("edited",))
@replaces(reading._vm)
def reads_each_vm_once(original, names, obj):
    return KNOWN.setdefault(obj["metadata"]["uid"], original(names, obj))


@mutant("SET-15", neighbour="SET-01", cases=("replaced",))
@replaces(reading.snapshot)
def misses_the_deletion_of_a_vm(original, names, objects):
    snapshot = original(names, objects)
    KNOWN.update({vm.uid: vm for vm in snapshot.vms})
    return replace(snapshot, vms=tuple(replace(vm, name=vm.uid) for vm in KNOWN.values()))


@mutant("DEL-03", neighbour="DEL-01", cases=("claim_under",))
@replaces(reading._claim)
def caches_the_immutable_count_by_the_claims_name(original, names, obj):
    claim = original(names, obj)
    return replace(claim, count=KNOWN.setdefault(claim.key, claim.count))


@mutant("DEL-03", neighbour="DEL-02", cases=("class_under",))
@replaces(reading._class)
def caches_the_resource_by_the_name_of_its_class(original, names, obj):
    gpu_class = original(names, obj)
    return replace(gpu_class, resource=KNOWN.setdefault(gpu_class.name, gpu_class.resource))


@mutant("DEL-03", neighbour="DEL-02", cases=("class_under",))
@replaces(reading.snapshot)
def keeps_the_name_of_a_deleted_class_closed(original, names, objects):
    snapshot = original(names, objects)
    KNOWN.update({each.name: each.uid for each in snapshot.classes if each.deleting})
    classes = tuple(each for each in snapshot.classes if KNOWN.get(each.name, each.uid) == each.uid)
    return replace(snapshot, classes=classes)


@mutant("GATE-09", neighbour="GATE-05")
@replaces(Draft.vmi_of)
def gives_a_template_claim_to_any_vmi_of_its_owners_name(original, self, claim):
    return original(self, replace(claim, template_of=None))
