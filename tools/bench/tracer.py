"""The path tracer of docs/examples, against the same source unchecked from nvcc -O3."""

import harness
import torch

WIDTH, HEIGHT, PATHS = 1920, 1080, 16

harness.start()
libraries = {"nvcc": harness.Library("tracer.cu"), "kernelc": harness.Library("tracer.cpp")}
pictures = {name: torch.full((HEIGHT, WIDTH, 3), torch.nan, device="cuda") for name in libraries}
contenders = {name: libraries[name].bind("draw", pictures[name], PATHS) for name in libraries}
timings = harness.measure(contenders, 30)
# A mean, since a path that rounds differently may end elsewhere.
difference = (pictures["nvcc"] - pictures["kernelc"]).abs().mean()
if not (difference < 2e-3 and pictures["nvcc"].std() > 0.1):
    raise SystemExit(f"FAILED: the pictures differ by {difference:.4f}, or are blank")
harness.report(f"{WIDTH} x {HEIGHT} pixels, {PATHS} paths each", timings)
