"""One timed run of one sampler, in a fresh process on one core (POSIX only)."""

import json
import os
import pkgutil
import re
import resource
import signal
import subprocess
import sys
from dataclasses import asdict
from typing import Any

from .environment import CHECKOUT, ONE_THREAD
from .peers import SAMPLERS
from .problems import PROBLEMS


def in_fresh_process(module: str, *arguments: object) -> subprocess.CompletedProcess[str]:
    command = [sys.executable, "-m", module, *map(str, arguments)]
    return subprocess.run(
        command, cwd=CHECKOUT, env=os.environ | ONE_THREAD, capture_output=True, text=True
    )


def measure(sampler: str, problem: str, seed: int, time_limit: int) -> dict[str, Any]:
    """The run's `status`, with its figures if it finished and a `message` if it failed."""
    child = in_fresh_process(__name__, sampler, problem, seed, time_limit)
    if child.returncode == 0:
        return {"status": "done", **json.loads(child.stdout.splitlines()[-1])}
    if child.returncode == -signal.SIGPROF:
        return {"status": "timeout"}
    errors = re.findall(r"^[\w.]+(?:Error|Exception)\b.*", child.stderr, re.MULTILINE)
    message = errors[-1] if errors else f"exit status {child.returncode}: {child.stderr[-200:]}"
    return {"status": "failed", "message": message}


def cpu_seconds() -> float:
    # Children count too: PyTensor runs a compiler.
    usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(usage.ru_utime + usage.ru_stime for usage in usages)


def peak_megabytes() -> float:
    if sys.platform == "linux":
        # Linux's ru_maxrss would inherit the peak of the parent process.
        with open("/proc/self/status") as status:
            return next(int(line.split()[1]) for line in status if line.startswith("VmHWM")) / 2**10
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


def _run_here(sampler_name: str, problem_name: str, seed: int, time_limit: int) -> None:
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    sampler, problem = SAMPLERS[sampler_name], PROBLEMS[problem_name]()
    for name in sampler.imports:
        pkgutil.resolve_name(name)
    # This timer counts CPU time, and its signal ends the process even inside compiled code.
    signal.setitimer(signal.ITIMER_PROF, time_limit)
    start = cpu_seconds()
    answer = sampler.run(problem, seed)
    cost = {"seconds": cpu_seconds() - start, "peak_megabytes": peak_megabytes()}
    signal.setitimer(signal.ITIMER_PROF, 0)
    print("\n" + json.dumps(asdict(answer) | cost, default=float))


if __name__ == "__main__":
    _run_here(sys.argv[1], sys.argv[2], int(sys.argv[3]), int(sys.argv[4]))
