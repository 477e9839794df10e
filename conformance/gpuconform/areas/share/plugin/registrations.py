"""Conditions on what only a simulated node sees of a plugin: its registrations, its exits and its optional calls."""

from gpuconform.areas.share.plugin.handshakes import notes_on
from gpuconform.judge.conditions import Seen, condition, seen
from gpuconform.judge.view import View

_OPTIONAL_CALLS = {"preferred": "GetPreferredAllocation", "pre-start": "PreStartContainer"}


@condition("each resource that node {node} has had is registered", name="registration/none-missing")
def none_missing(view: View, node: str) -> Seen:
    restarts = notes_on(view, "kubelet-restarted", node)
    for resource, seq in {each["resource"]: each["seq"] for each in notes_on(view, "registered", node)}.items():
        losses = [each for each in notes_on(view, "stream-lost", node) if each["resource"] == resource]
        if any(each["seq"] > seq for each in (*restarts, *losses)):
            return seen(False, f"{resource} has not been registered again", node)
    return seen(True, "no registration is missing", node)


@condition("the kubelet of node {node} has refused {times} registration(s)", name="registration/refused")
def refused(view: View, node: str, times: int) -> Seen:
    count = len(notes_on(view, "registration-refused", node))
    return seen(count >= times, f"it has refused {count}", node)


@condition("{times} of the device plugin's writes to {resource} have failed", name="registration/writes-failed")
def writes_failed(view: View, resource: str, times: int) -> Seen:
    count = sum(each["resource"] == resource and "fault" in each for each in view.notes("request"))
    return seen(count >= times, f"{count} have failed")


@condition("the plugin exits to start afresh", name="registration/exited")
def exited(view: View, node: str, times: int) -> Seen:
    count = len(notes_on(view, "plugin-exited", node))
    return seen(count >= times, "the plugin has exited" if count >= times else "the plugin is still running", node)


@condition("the device plugin of node {node} has {what}", name="registration/sign-of-life")
def sign_of_life(view: View, node: str, what: str) -> Seen:
    has = any(each["what"] == what for each in notes_on(view, "sign-of-life", node))
    return seen(has, f"it has {'' if has else 'not '}{what}", node)


@condition("the device plugin of node {node} answers each optional call that it asked for", name="registration/options")
def answers_optional_calls(view: View, node: str) -> Seen:
    for type_, method in _OPTIONAL_CALLS.items():
        for call in notes_on(view, type_, node):
            if "error" in call:
                text = f"{method} failed for container {call['container']} of pod {call['pod']}: {call['error'][:300]}"
                return seen(False, text, call["pod"])
    return seen(True, "none has failed", node)
