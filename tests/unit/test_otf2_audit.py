"""The audit that other tests rely on refuses what `otf2-print -Werror` refuses."""
import pytest

from harness import checks, product
from harness.journals import OPENMP
from harness.openmp import Team
from harness.synthetic import Trace

pytestmark = pytest.mark.only_once


def test_a_warning_of_otf2_print_fails_the_audit():
    trace = Trace(1)
    trace[0].init(0, 1)
    checks.audit(trace.write("sound"))
    trace.definitions.append(("String", 0, "defined twice"))
    anchor = trace.write("faulty")
    product.run("otf2-print", "--silent", anchor)
    product.run(*product.OTF2_PRINT, "-Werror", "--silent", anchor, status=1)
    with pytest.raises(AssertionError, match="otf2-print complains"):
        checks.audit(anchor)


def break_rule(rule, master, worker, team):
    if rule == "part outside its fork and join":
        worker.record(5, "ThreadTeamBegin", team)
        worker.record(6, "ThreadTeamEnd", team)
    elif rule == "a team's first thread is not the one that forks":
        master.record(5, "ThreadTeamBegin", team)
        master.record(6, "ThreadTeamEnd", team)
    elif rule == "end of a fork that is not the innermost":
        master.record(5, "ThreadJoin", OPENMP)
    elif rule == "fork without exactly one team":
        master.record(5, "ThreadFork", OPENMP, 2)
        master.record(6, "ThreadJoin", OPENMP)
    elif rule == "release of a lock that is not held":
        master.record(5, "ThreadAcquireLock", OPENMP, 1, 1)
        worker.record(6, "ThreadReleaseLock", OPENMP, 1, 1)
    else:
        master.record(5, "ThreadAcquireLock", OPENMP, 1, 2)
        worker.record(6, "ThreadAcquireLock", OPENMP, 1, 1)


@pytest.mark.parametrize("rule", [
    "part outside its fork and join", "a team's first thread is not the one that forks",
    "end of a fork that is not the innermost", "fork without exactly one team",
    "release of a lock that is not held", "acquisitions of a lock out of order"])
def test_a_fault_in_the_records_of_threads_fails_the_audit(rule):
    trace = Trace(1)
    trace[0].init(0, 1)
    team = Team(trace, 0, 2)
    with team.parallel(2, 4, "solve.c:1"):
        pass
    checks.audit(trace.write("sound"))
    break_rule(rule, *team.threads, team.comm(team.threads))
    assert rule in checks.otf2_audit.Audit(str(trace.write("faulty")), False).summary()["faults"]
