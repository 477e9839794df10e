"""Which lines of a log are shown and kept."""

from gpuconform_clusters.logs import LogLine, ending_of, worth_keeping


def lines(*texts, at=100):
    return [LogLine(at, "scheduler", text) for text in texts]


def test_a_go_program_is_shown_from_its_panic():
    dump = [f"goroutine {n} [select]:" for n in range(2, 5000)]
    told = ending_of(
        "a.log", lines("panic: long ago", at=1) + lines("I1 ok", "panic: divide by zero", "main.fit()", *dump)
    )
    assert told.splitlines()[1:3] == ["    panic: divide by zero", "    main.fit()"]


def test_a_python_program_is_shown_up_to_its_error():
    frames = [f'  File "a.py", line {n}' for n in range(40)]
    for after in ([], ["another thread"] * 30):
        told = ending_of("a.log", lines("Traceback (most recent call last):", *frames, "KeyError: 'gpu'", *after))
        assert told.splitlines()[-2:] == ['      File "a.py", line 39', "    KeyError: 'gpu'"]


def test_any_other_is_shown_by_its_end():
    assert ending_of("a.log", lines(*map(str, range(40)))).splitlines()[-1] == "    39"


def test_an_early_line_about_an_object_outlives_the_chatter_of_every_cycle():
    cycles = [
        f"I1229 10:{n // 60}:{n % 60}.1 {what}" for n in range(3000) for what in ("open session", "gang1-0 waits")
    ]
    kept = [
        each.text
        for each in worth_keeping(
            lines("E1 Failed to evict low-1", "E2 Failed to evict low-2", *cycles), ["low-1", "low-2", "gang1-0"]
        )
    ]
    assert kept[:3] == ["E1 Failed to evict low-1", "E2 Failed to evict low-2", cycles[1]]
    assert kept[3:] == cycles[-300:]
