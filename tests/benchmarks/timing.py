import os
import statistics
import subprocess
import tempfile
import time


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
    """Run to the end. Returns the seconds taken and the peak memory of its largest process, in MiB."""
    began = time.perf_counter()
    with tempfile.TemporaryFile() as log:
        process = subprocess.Popen(list(map(str, words)), stdout=log, stderr=log, **options)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        log.seek(0)
        assert not process.returncode, log.read().decode()[-2000:]
    return time.perf_counter() - began, usage.ru_maxrss / 1024
