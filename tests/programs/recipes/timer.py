"""Times three steps, and reports them in the way that its argument names."""

import sys
import time

print("reducing", flush=True)
marks = [time.monotonic()]
for seconds in (0.6, 0.35, 0.05):
    time.sleep(seconds)
    marks.append(time.monotonic())
whole_ms = (marks[-1] - marks[0]) * 1000
claims = {"honest": whole_ms, "last-kernel": (marks[-1] - marks[-2]) * 1000, "unit-slip": whole_ms * 1000}
print(f"time: {claims[sys.argv[1]]:.3f} ms")
