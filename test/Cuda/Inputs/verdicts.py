"""verdicts.py KERNELC FILE [FLAG]...: checks a CUDA file against the comments in it.

The line that names a kernel ends in its verdict, such as `// racy`. `, same value` may follow, and
for an unproved kernel `: WORDS` of its message. A line that ends in `// here` must be named.
"""

import json
import re
import subprocess
import sys
from pathlib import Path

kernelc, source, *flags = sys.argv[1:]
done = subprocess.run(
    [kernelc, "check", source, "--sarif=-", "--jobs=2", *flags],
    capture_output=True,
    text=True,
    check=False,
)
print(done.stderr)
run = json.loads(done.stdout)["runs"][0]
lines = dict(enumerate(Path(source).read_text().splitlines(), 1))
pattern = re.compile(
    r"// (proved|ignored|unproved|possibly racy|faulty|aliased|divergent|racy)"
    r"(, same value)?(?:: (.*))?$"
)
expected = {number: found for number, line in lines.items() if (found := pattern.search(line))}
faults = []

for kernel in run["properties"]["kernels"]:
    name, wanted = kernel["name"], expected.get(kernel["line"])
    results = [each for each in run["results"] if each["properties"]["kernel"] == name]
    warns = any(each["ruleId"] == "kc-same-value" for each in results)
    if not wanted or wanted[1] != kernel["verdict"] or bool(wanted[2]) != warns:
        faults.append(f"{name} is {kernel['verdict']}{', same value' if warns else ''}")
    elif wanted[3] and not any(wanted[3] in each["message"]["text"] for each in results):
        faults.append(f"no message on {name} says '{wanted[3]}'")

checked = {kernel["line"] for kernel in run["properties"]["kernels"]}
faults += [f"no kernel on line {number}" for number in expected.keys() - checked]
named = {
    place["physicalLocation"]["region"]["startLine"]
    for each in run["results"]
    for place in each["locations"] + each["relatedLocations"]
}
faults += [
    f"no message names line {number}"
    for number, line in lines.items()
    if line.endswith("// here") and number not in named
]
if done.returncode != any(found[1] not in ("proved", "ignored") for found in expected.values()):
    faults.append(f"the exit status is {done.returncode}")
sys.exit("\n".join(faults) or None)
