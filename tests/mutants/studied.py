"""The reported bugs, each as a mutant of the requirement that catches it.

Two are left out. One shows only in an Allocate call for several containers, which no kubelet makes.
`writes_all_containers_cards_as_one_entry` breaks the invariant SHARE-03, but in the scenario of SHARE-24.
"""

from mutants import mutant
from reported import held_out_bugs, studied_bugs

_BUGS = {bug.name: bug for bug in (*studied_bugs(), *held_out_bugs())}


def catches(requirement, name, **fields):
    *also, last = _BUGS[name].replacements
    mutant(requirement, also=also, target=_BUGS[name].target, **fields)(last)


catches("GANG-39", "misses_a_cordon", neighbour="GANG-13", cases=("cordoned",))
catches("GANG-39", "forgets_the_pods_of_a_node_that_is_made_again", neighbour="GANG-13", cases=("unregistered",))
catches("GANG-42", "keeps_a_groups_first_spec", neighbour="GANG-16")
catches("GANG-43", "crashes_when_a_member_outlives_its_group", neighbour="GANG-18", crashes=True)
catches("TXN-24", "holds_room_for_a_preemptor_deleted_in_mid_attempt", neighbour="TXN-14", cases=("nomination",))
catches("TXN-26", "reclaims_on_nodes_that_it_then_passes_over", neighbour="TXN-12", cases=("node_that_it",))
catches("TXN-26", "reclaims_as_if_nothing_were_idle", neighbour="TXN-12", cases=("idle",))
catches("TXN-27", "spares_the_lowest_victim_first", neighbour="TXN-09")
catches("TXN-28", "leaves_a_spared_victim_marked_as_going", neighbour="TXN-03", cases=("a_gang_that",))
catches("TXN-29", "takes_from_an_elastic_gang_only_once", neighbour="TXN-03")
catches("TXN-29", "crashes_on_reclaiming_fewer_than_a_gangs_minimum", neighbour="TXN-12", cases=("[rec",), crashes=True)
catches("SHARE-21", "counts_up_to_the_number_of_healthy_cards", neighbour="SHARE-04")
catches("SHARE-47", "drops_the_share_of_a_pod_seen_before_its_nodes_cards", neighbour="SHARE-14", cases=("known_bef",))
catches("SHARE-51", "keeps_a_pod_whose_name_was_taken_over_unseen", neighbour="SHARE-33")
catches("SHARE-52", "sees_no_card_freed_by_evicting_memory_shares", neighbour="SHARE-30", cases=("whole-card",))
catches("SHARE-53", "gives_a_share_the_cpu_of_terminating_pods", neighbour="SHARE-10", cases=("terminating",))
catches("HAND-08", "crashes_on_a_call_with_no_decided_pod", neighbour="HAND-03", cases=("[none]",), crashes=True)
catches("HAND-21", "releases_the_lock_of_another_pod", neighbour="HAND-03", cases=("another_pods_call",))
catches("HAND-26", "knows_cards_by_their_device_files_number", neighbour="HAND-03")
catches("GANG-47", "does_not_retry_a_pod_that_comes_to_tolerate_a_cordon", neighbour="GANG-46", cases=("cordon",))
catches("TXN-11", "asks_of_each_victim_alone_whether_its_gang_can_spare_it", neighbour="TXN-03", cases=("two_victims",))
catches("TXN-28", "does_not_preempt_behind_a_waiting_gang_of_another_queue", neighbour="TXN-03", cases=("another_q",))
catches("TXN-30", "cannot_preempt_on_a_node_at_its_pod_limit", neighbour="TXN-03", cases=("[pods",))
catches("TXN-31", "cannot_reclaim_with_a_request_of_zero", neighbour="TXN-12")
catches("SHARE-03", "takes_a_percentage_of_the_first_card_it_looks_at", neighbour="SHARE-06", cases=("percentage",))
catches("SHARE-54", "charges_one_slot_for_all_of_a_pods_containers", neighbour="SHARE-24", cases=("two-containers",))
catches("SHARE-55", "keeps_the_share_of_a_pod_deleted_before_its_bind", neighbour="SHARE-08")
catches("HAND-23", "fails_a_card_for_a_context_switch_timeout", neighbour="HAND-22", cases=("109",))
catches("HAND-40", "calls_a_card_without_health_events_unhealthy", neighbour="HAND-22")
catches("GANG-09", "stops_at_the_first_gang_without_room", neighbour="GANG-01")
catches("GANG-39", "crashes_when_a_node_loses_a_gpu_in_use", neighbour="GANG-13", cases=("without-gpus",), crashes=True)
catches("TXN-09", "evicts_a_victims_twin_while_the_victim_lingers", neighbour="TXN-03")
catches("SHARE-22", "forgets_which_whole_cards_bound_pods_have", neighbour="SHARE-01", cases=("one-by-one",))
catches("HAND-16", "cannot_listen_where_a_killed_plugin_left_its_socket", neighbour="HAND-03")
catches("HAND-17", "ends_the_handshake_after_the_first_container", neighbour="HAND-03")
catches("HAND-20", "keeps_the_lock_after_refusing_a_decision", neighbour="HAND-03", cases=("after-refusal",))
catches("HAND-09", "serves_an_older_pod_of_another_node", neighbour="HAND-03", cases=("other-node",))
catches("SHARE-17", "reads_the_register_again_only_when_the_count_changes", neighbour="SHARE-01", cases=("removed_c",))
