"""Questions: a prompt at a terminal, and flags to paste anywhere else."""

import shlex
import signal
import time
from functools import partial

import pytest

import evalbook as eb
from synthetic import command, evalbook

pexpect = pytest.importorskip("pexpect")
TWO_UNKNOWN = "model,task,metric,score\na,x,drift,1\nb,x,drift,2\na,y,wobble,3\nb,y,wobble,5\n"


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "s.csv").write_text(TWO_UNKNOWN)
    return tmp_path


def terminal(*words, cwd):
    program, *rest = command(*words)
    # A job in the background inherits an ignored Ctrl-C, which no terminal's user has.
    heed = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    return pexpect.spawn(program, rest, cwd=cwd, encoding="utf-8", timeout=120, preexec_fn=heed)


def finished(child):
    child.expect(pexpect.EOF)
    child.close()
    return child.exitstatus


def test_without_a_terminal_pasted_flags_answer_and_keep_what_the_study_file_says(folder):
    (folder / "study.yaml").write_text("results: s.csv\nlower_is_better: drift")
    asked = evalbook("read", "study.yaml", cwd=folder, input="2\n")
    assert asked.returncode == 2 and not asked.stdout
    pasted = shlex.split(asked.stderr.splitlines()[-1].partition(": ")[2])
    done = evalbook("read", "study.yaml", *pasted, cwd=folder)
    assert done.returncode == 0 and done.stdout.count("lower the study") == 2


@pytest.mark.slow
def test_a_run_asks_twice_on_a_quiet_screen_and_gives_the_flags(folder):
    child = terminal("run", "s.csv", "--only", "scaling", "--jobs", "1", cwd=folder)
    child.expect("to stop: ")
    time.sleep(0.3)
    child.send("7")  # no such answer
    time.sleep(0.1)
    child.send("2")
    child.expect("\r\n")
    assert child.before == "2"  # nothing was drawn over the prompt
    child.send("\r")  # out of habit, and no answer to the next question
    child.expect("to stop: ")
    child.send("2")
    assert finished(child) == 0
    assert "add: --set 'lower_is_better=[drift, wobble]'" in child.before
    assert "Read: 2 models, 2 tasks; 'drift' and 'wobble' (lower is better)." in child.before


@pytest.mark.slow
def test_new_saves_the_answers_and_writes_nothing_without_them(folder):
    words = ["new", "fork", "--from", "s.csv", "--no-run", "--set", "seed=5"]
    assert evalbook(*words, cwd=folder).returncode == 2
    for keys, status in (("2q", 2), ("2\r", 0)):
        assert not (folder / "fork").exists()
        child = terminal(*words, cwd=folder)
        for key in keys:
            child.expect("to stop: ")
            child.send(key)
        assert finished(child) == status
    spec = eb.load_study(folder / "fork").spec
    assert (spec.lower_is_better, spec.higher_is_better, spec.seed) == (["drift"], ["wobble"], 5)


def test_an_interrupt_leaves_the_terminal_as_it_was(folder):
    child = terminal("read", "s.csv", cwd=folder)
    child.expect("to stop: ")
    assert not child.getecho()
    child.sendintr()
    child.expect(pexpect.EOF)
    assert child.getecho() and "Traceback" not in child.before
    child.close()
    assert child.exitstatus == 130
