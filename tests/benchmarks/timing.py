import statistics
import subprocess
import sys
import time

REPORT_PEAK = """
import resource, subprocess, sys
status = subprocess.call(sys.argv[1:])
print(f"\\n{resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss}")
sys.exit(status)
"""


def side_by_side(title, sides, repeats=3, warm=False):
    """Time the sides in turn, `repeats` times over. The first is ours. Returns each side's median seconds."""
    times = {name: [] for name in sides}
    for round_number in range(repeats + warm):
        for name, work in sides.items():
            began = time.perf_counter()
            work()
            if round_number >= warm:
                times[name].append(time.perf_counter() - began)
    medians = {name: statistics.median(taken) for name, taken in times.items()}
    print(title)
    for index, (name, taken) in enumerate(times.items()):
        ratio = f"  {medians[name] / next(iter(medians.values())):.2f}x the first" * bool(index)
        print(
            f"  {name:28} {medians[name]:8.3f} s  ({min(taken):.3f} to {max(taken):.3f}, n={len(taken)}){ratio}",
            flush=True,
        )
    return medians


def command(*words, **options):
    """Run to the end. Returns the seconds taken, and the output."""
    began = time.perf_counter()
    done = subprocess.run(list(map(str, words)), capture_output=True, text=True, **options)
    assert not done.returncode, (done.stdout + done.stderr)[-2000:]
    return time.perf_counter() - began, done.stdout


def weighed(*words):
    """The seconds taken, and the largest process's peak memory in MiB.

    A child's peak starts at its parent's size, so a small process stands between.
    """
    seconds, output = command(sys.executable, "-c", REPORT_PEAK, *words)
    return seconds, int(output.split()[-1]) / 1024
