"""Prints each pattern of the experts' campaign: with no slips, or with every one."""

import random
import sys

root, kind = sys.argv[1:]
sys.path.insert(0, f"{root}/tools/scripts")

from campaigns.expert_kernels import PATTERNS, write_kernel  # noqa: E402

print(f'#include "{root}/tools/scripts/campaigns/host/expert.h"')
for idiom, pattern in PATTERNS:
    for seed in range(2):
        print(f'#line 1 "{idiom}"')
        print(write_kernel(f"{idiom}_{seed}", pattern, random.Random(seed), int(kind == "wrong")))
    print(f"// CHECK-DAG: error: {idiom}:{{{{.*kc-(race|unproved|divergence)}}}}")
