"""A mistake ends the run with status 2 before anything starts, and the message has the file, the key and the cure."""

import os

import pytest

from gpuconform.config.files import read_toml

HEAD = 'name = "x"\n'
GANG = '[gang]\ndialect = "volcano"\n'
GOOD = HEAD + GANG
PROCESS = GOOD + '[[process]]\nrole = "scheduler"\n'
WITH_MANIFEST = 'manifests = ["m.yaml"]\n' + GOOD
WITH_DIALECT = HEAD + '[gang]\ndialect = "d.toml"\n'
OBJECT = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\n"
LAUGHS = "a0: &a0 [x]\n" + "".join(f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 12))
DEEP_BY_ALIAS = "a0: &a0 [x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}]\n" for n in range(1, 200))

TARGETS = {
    "key": ('scheduler_nmae = "a"\n' + GOOD, "scheduler_nmae: unknown key; did you mean 'scheduler-name'?"),
    "underscore": ('scheduler_name = "a"\n' + GOOD, "scheduler_name: unknown key; did you mean 'scheduler-name'?"),
    "underscore-in-a-table": (GOOD + "[timing]\nmax_wait = 3", "timing.max_wait: unknown key; did you mean 'max-wait'"),
    "key-in-a-table": (GOOD + "[timing]\ndedline = 3", "timing.dedline: unknown key; did you mean 'deadline'?"),
    "key-in-a-list": (PROCESS + 'comand = ["a"]', "process[1].comand: unknown key; did you mean 'command'?"),
    "key-under-the-wrong-table": (GOOD + "deadline = 3", "gang.deadline: unknown key; it belongs under [timing]"),
    "key-after-the-first-table": (GOOD + 'version = "1"', "gang.version: unknown key; it belongs at the top"),
    "table": (HEAD + '[gangs]\ndialect = "volcano"', "gangs: unknown key; did you mean 'gang'?"),
    "dialect": (GOOD.replace("volcano", "vulcano"), "gang.dialect: unknown dialect 'vulcano'; did you mean 'volcano'?"),
    "dialect-file": (WITH_DIALECT, "gang.dialect: there is no file"),
    "override": (GOOD + "override.gait = 'a'", "gang.override: gait: unknown key; did you mean 'gate'?"),
    "feature": (GOOD + "features = ['refil']", "gang.features: unknown feature 'refil'; did you mean 'refill'?"),
    "requirement": (GOOD + "[expected-failures]\nTNX-13 = 'a'", "requirement 'TNX-13'; did you mean 'TXN-13'?"),
    "role": (PROCESS.replace("scheduler", "sceduler") + "command = ['a']", "did you mean 'scheduler'?"),
    "placeholder": (PROCESS + "command = ['{kubconfig}']", "command: unknown placeholder {kubconfig}; did you mean"),
    "plugin-placeholder": (PROCESS + "command = ['{node}']", "{node} is only for a process of role device-plugin"),
    "variable": (PROCESS + "command = ['${NOT_SET_1}']", "command: the environment variable NOT_SET_1 is not set"),
    "variable-with-advice": (
        PROCESS + "command = ['${NOT_SET_1}']\n[variables]\nNOT_SET_1 = 'your program'",
        "NOT_SET_1 is not set. Set it to your program",
    ),
    "record": ('records = ["BindRequest"]\n' + GOOD, "records[1]: 'BindRequest' should be an apiVersion and a kind"),
    "unspelt-feature": (
        HEAD + '[share]\ndialect = "aliyun"\nfeatures = ["percent"]',
        "share.features: 'percent' cannot be tested, since the dialect has no resources.percent",
    ),
    "variable-in-env": (PROCESS + "command = ['a']\nenv.A = '${NOT_SET_1}'", "process[1].env.A: the environment"),
    "template": (PROCESS + "command = ['{template:absent.yaml}']", "absent.yaml: cannot be read"),
    "manifest": (WITH_MANIFEST, "m.yaml: cannot be read: No such file"),
    "command-as-text": (PROCESS + "command = 'a b'", "process[1].command: should be a list"),
    "single-brackets": (GOOD + "[process]\nrole = 'scheduler'", "write [[process]]"),
    "duration": (GOOD + "[timing]\ndeadline = 'soon'", "timing.deadline: 'soon' is not a duration"),
    "zero-deadline": (GOOD + "[timing]\ndeadline = 0", "timing.deadline: should be greater than 0"),
    "endless-deadline": (GOOD + "[timing]\ndeadline = inf", "timing.deadline: 'inf' is not a duration"),
    "patch": (GOOD + "[patch.pod]\nlabels.a = 'b'", "patch.pod.labels: unknown key; did you mean 'metadata.labels'?"),
    "label": (GOOD + "[patch.node]\nmetadata.labels.a = 1", "patch.node.metadata.labels.a: should be text"),
    "no-area": (HEAD, "has none of the tables"),
    "empty": ("", "name: is required"),
    "newer-format": ("schema = 2\nnew-key = 1\n" + GOOD, "schema: 2 is not a format that this release reads"),
    "toml": (GOOD + "[timing\n", "bad TOML: Expected ']' at the end of a table declaration (at line 4"),
    "format-as-text": ('schema = "1"\n' + GOOD, "schema: should be a whole number"),
    "code-fence": (f"```toml\n{GOOD}```", "remove the code fence"),
    "bare-text": ("name = acme\n", "text needs quotes"),
    "curly-quotes": ("name = \u201cacme\u201d\n", "curly quote"),
    "yaml-for-toml": ("name: acme\n", "this file is TOML"),
    "not-utf-8": (b"\n# caf\xe9\n", "line 2 is not UTF-8"),
    "size": (GOOD + "#" * (1 << 20), "larger than the limit of 1 MiB"),
    "nested-lists": (f"a = {'[' * 100_000}{']' * 100_000}", "nested deeper than the limit of 32"),
    "nested-tables": (GOOD + f"[patch.pod{'.a' * 40}]", "nested deeper than the limit of 32"),
    "long-quoted-key": ('"a b".' * 100_000 + "x=1", "nested deeper than the limit of 32"),
    "long-key-in-a-table": ("a = {" + "'#'." * 100_000 + "x=1}", "nested deeper than the limit of 32"),
    "unclosed-strings": ('a = "' + '\\"' * 400_000, "bad TOML"),
    "case": (GOOD + "[expected-failures]\n'SHARE-04/brust' = 'a'", "has no case 'brust'; did you mean 'burst'?"),
    "waiver": (GOOD + "[expected-failures]\n'GANG-02:panic' = 'a'", "GANG-02:panic: should be ID, ID@ID, ID/CASE or"),
    "long-dotted-key": ("a" + ".a" * 200_000 + " = 1", "nested deeper than the limit of 32"),
}
DIALECTS = {
    "key": ("[memeber]", "d.toml: memeber: unknown key; did you mean 'member'?"),
    "placeholder": ("member.metadata.labels.a = '{gnag}'", "d.toml: member: unknown placeholder {gnag}; did you mean"),
    "field": ("member.metadata.lables.a = '{gang}'", "member: metadata.lables: unknown key; did you mean 'labels'?"),
    "part": ("member.labels.a = '{gang}'", "member: labels: unknown key; did you mean 'metadata.labels'?"),
    "dotted-label": ("member.metadata.labels.a.b = '{gang}'", "member: metadata.labels.a: should be text"),
    "parent": ("extends = 'vulcano'", "d.toml: extends: unknown dialect 'vulcano'; did you mean 'volcano'?"),
    "circle": ("extends = 'd.toml'", "d.toml: extends: leads back to this file"),
    "newer-format": ("schema = 7", "d.toml: schema: 7 is not a format"),
    "says-nothing": ("", "gang.dialect: its [member] never uses {gang}"),
}
MANIFESTS = {
    "yaml": (OBJECT + "data: [a\nb: c", "m.yaml: line 5: bad YAML"),
    "tab": (OBJECT + "data:\n\ta: b", "indent with spaces"),
    "no-break-space": (OBJECT.replace(" ", "\u00a0", 1), "no-break space"),
    "helm-template": ("{{- if .Values.a }}\n" + OBJECT, "Helm template"),
    "tag": (OBJECT + "data: !!python/name:os.getcwd ''", "m.yaml: line 4: bad YAML"),
    "no-object": ("just words", "m.yaml: document 1: is not a Kubernetes object"),
    "no-kind": (OBJECT + "---\napiVersion: v1", "m.yaml: document 2: is not a Kubernetes object"),
    "size": ("#" * (17 << 20), "larger than the limit of 16 MiB"),
    "nesting": ("[" * 5000 + "]" * 5000, "nested deeper than the limit of 100"),
    "aliases": (OBJECT + LAUGHS, "limit of 1,000,000 values once aliases are expanded"),
    "nesting-by-aliases": (OBJECT + DEEP_BY_ALIAS, "nested deeper than the limit of 100"),
    "alias-of-itself": (OBJECT + "a: &a [*a]", "the alias *a contains itself"),
}


@pytest.fixture
def refusal(quick_cli, tmp_path):
    def run(target, *more, **files):
        for name, text in {"t.toml": target, **files}.items():
            (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        done = quick_cli("run", "t.toml", *more)
        assert (done.returncode, done.stdout) == (2, "")
        assert not (tmp_path / "gpuconform-report").exists()
        return done.stderr

    return run


@pytest.mark.parametrize("name", TARGETS)
def test_bad_target(refusal, name):
    text, told = TARGETS[name]
    message = refusal(text)
    assert told in message
    assert "t.toml: " in message


@pytest.mark.parametrize("name", DIALECTS)
def test_bad_dialect(refusal, name):
    text, told = DIALECTS[name]
    assert told in refusal(WITH_DIALECT, **{"d.toml": text})


@pytest.mark.parametrize("name", MANIFESTS)
def test_bad_manifest(refusal, name):
    text, told = MANIFESTS[name]
    message = refusal(WITH_MANIFEST, **{"m.yaml": text})
    assert told in message
    assert "t.toml: manifests[1]: " in message


def test_dots_in_strings_and_comments_are_no_nesting(tmp_path):
    dots = ".".join("a" * 100)
    (tmp_path / "t.toml").write_text(f"a = '{dots}' # {dots}\nb = \"\\\"{dots}\"\nc = '''\n'{dots}'''")
    assert read_toml(tmp_path / "t.toml") == {"a": dots, "b": f'"{dots}', "c": f"'{dots}"}


@pytest.mark.parametrize("cluster", [["--cluster=existing", "--context=staging"], ["--cluster=kind"]])
def test_beside_a_clusters_own_scheduler_the_name_is_asked_for(refusal, cluster, monkeypatch, tmp_path):
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "none"))
    monkeypatch.setenv("PATH", "")
    assert "t.toml: scheduler-name: is required with --cluster" in refusal(GOOD, *cluster)


def test_a_path_that_is_not_utf_8_is_named(cli, tmp_path):
    name = os.fsdecode(b"caf\xe9.toml")
    (tmp_path / name).write_text(GOOD)
    done = cli("run", name, "--only=SET-01")
    assert (done.returncode, "caf\\xe9.toml': is not UTF-8" in done.stderr) == (2, True), done.stderr


def test_several_mistakes_are_told_at_once(refusal):
    assert refusal(GOOD + "[timing]\ndedline = 1\nqiet = 1").count("unknown key") == 2


@pytest.mark.parametrize(
    ("arguments", "told"),
    [
        (["--only", "GANG-01,GNAG-02"], "--only: 'GNAG-02' matches no requirement; did you mean 'GANG-02'?"),
        (["--only", "GANG-2"], "did you mean 'GANG-02'?"),
        (["--only", "X*"], "--only: 'X*' matches no requirement"),
        (["--only", ""], "--only: '' matches no requirement"),
        (["--scenarios", "absent"], "--scenarios: there is no file or folder absent"),
        (["--out", "t.toml"], "t.toml cannot be used"),
    ],
)
def test_bad_option(refusal, arguments, told):
    assert told in refusal(GOOD, *arguments)


@pytest.mark.parametrize(
    ("target", "told"),
    [("refrence", "did you mean 'reference'?"), ("absent.toml", "absent.toml: cannot be read"), ("a" * 5000, "aaa")],
    ids=["bundled", "file", "long"],
)
def test_absent_target(quick_cli, target, told):
    done = quick_cli("run", target)
    assert done.returncode == 2
    assert told in done.stderr


def test_a_message_neither_steers_the_terminal_nor_shows_a_broken_line(refusal):
    assert "\\x1b[2J" in refusal('"\\u001b[2J" = 1\n' + GOOD)
    assert "hunter2" not in refusal(PROCESS + "env.TOKEN = hunter2")


def test_the_real_command_shows_no_traceback(cli, tmp_path):
    (tmp_path / "gpuconform.toml").write_text(GOOD + "features = ['premption']")
    done = cli("run", "gpuconform.toml")
    told = "gpuconform: gpuconform.toml: gang.features: unknown feature 'premption'; did you mean 'preemption'?\n"
    assert (done.returncode, done.stderr.replace(f"{tmp_path}/", "")) == (2, told)
