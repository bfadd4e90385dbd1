#ifndef KERNELC_SIMT_PASSES_TD
#define KERNELC_SIMT_PASSES_TD

include "mlir/Pass/PassBase.td"

class Simt_KernelPass<string name> : Pass<"simt-" # name, "::kernelc::simt::KernelOp">;
class Simt_ModulePass<string name> : Pass<"simt-" # name, "::mlir::ModuleOp">;

def StructurePass : Simt_KernelPass<"structure"> {
  let summary = "Turns branches into scf.if, scf.while and scf.for";
  let description = [{
    A loop becomes an `scf.for` only if it counts up by a constant and its counter cannot wrap.

    ```mlir
    ^head(%i: i32):                          scf.for %i = %c0 to %n step %c1 : i32 {
      %more = arith.cmpi slt, %i, %n   =>      ...
      cf.cond_br %more, ^body, ^exit         }
    ```
  }];
  let dependentDialects = ["::mlir::ub::UBDialect"];
}

def JoinCollectivesPass : Simt_KernelPass<"join-collectives"> {
  let summary = "Makes one warp collective of two that meet from both arms of a branch";
  let description = [{
    For CUDA files. From sm_70 on, lanes that run the same kind of collective with the same mask meet,
    whichever call each has reached. That is so for the first collective of each arm.

    ```mlir
    scf.if %c { A; simt.barrier warp; B }      scf.if %c { A } else { C }
    else      { C; simt.barrier warp; D }  =>  simt.barrier warp
                                               scf.if %c { B } else { D }
    ```
  }];
  let dependentDialects = ["::mlir::ub::UBDialect"];
}

def FormTransfersPass : Simt_KernelPass<"form-transfers"> {
  let summary = "Replaces what only the prover was to see by the hardware's instructions";
  let description = [{
    The two halves of an asynchronous copy become one op, and so do a load and its
    `simt.spread_rows`. Such a copy, and a `simt.distinct` store, get a second path word by word for
    places that are strided or misaligned. That is legal since a copy may land at once. The ops that
    state progress and sums go.

    ```mlir
    %row = simt.load %stage[%i] + %c0 ...
    %a = simt.spread_rows %row -> i32      =>   %a = simt.load_matrix %stage[%offset] ...
    ```
  }];
}

def SettleChecksPass : Simt_KernelPass<"settle-checks"> {
  let summary = "Decides what the proof of a CUDA kernel may assume of its checks";
  let description = [{
    An assertion that every thread makes of the launch alone holds from the start, and becomes a
    requirement. A division by zero does not stop a GPU, so its check excuses no single thread, and goes.

    ```mlir
    simt.check %n_is_even, trap "..."   =>   simt.require %n_is_even, "..."
    ```
  }];
}

def AttachTargetPass : Simt_ModulePass<"attach-target"> {
  let summary = "Records what an architecture can do, for the passes that follow";
  let description = [{
    ```mlir
    module   =>   module attributes {simt.target = #simt.target<tensor_cores|async_copy, shared_bytes = 101376>}
    ```
  }];
  let dependentDialects = ["::kernelc::simt::SimtDialect"];
  let options = [Option<"arch", "arch", "std::string", [{"sm_90a"}], "A name such as sm_80">];
}

def VerifyLimitsPass : Simt_ModulePass<"verify-limits"> {
  let summary = "Refuses kernels that no launch could run";
  let description = [{
    Those with more shared memory than a block can have, with a warp collective in a block that is
    not made of whole warps, or with an op that the module's target lacks.
  }];
}

def OutlineLaunchCheckPass : Simt_ModulePass<"outline-launch-check"> {
  let summary = "Copies each kernel's requirements to a function that the launch runs";
  let description = [{
    It is an error if a requirement, or its being reached, depends on a thread or on memory.

    ```mlir
    simt.kernel @k { ... simt.require %c, "n > 0" ... }
      =>  also:  simt.kernel @k$check attributes {launch_check = @k} {
                   ... simt.check %c, require "n > 0" ... }
    ```
  }];
  let dependentDialects = ["::mlir::ub::UBDialect"];
}

def ProvePass : Simt_ModulePass<"prove"> {
  let summary = "Refuses kernels that may race or diverge, and makes each check as early as it can";
  let description = [{
    A check is erased if it is proved. Otherwise it moves to the kernel's launch check, or else ahead
    of its loop, or else stays. Where the proof took an operation not to overflow, that is checked in
    the same way. Run it after `simt-outline-launch-check`.

    ```mlir
    simt.kernel @k { ... simt.check %inside, index "'a'" (%i, %n) ... }
      =>  simt.kernel @k { ... }
          simt.kernel @k$check { ... simt.check %lastInside, index "'a'" (%last, %n) }
    ```
  }];
  let options = [
    Option<"report", "report", "bool", "false", "Print what was proved and what is checked where">,
    Option<"forbidKernelChecks", "forbid-kernel-checks", "bool", "false",
           "Make each bounds or overflow check that stays in a kernel an error">,
    Option<"testClaims", "test-claims", "bool", "false",
           "Test at run time each check that was removed, and each fact that the proof used">
  ];
}

def DropAssumptionsPass : Simt_KernelPass<"drop-assumptions"> {
  let summary = "Removes what only the checker may read: requirements and unproved overflow flags";
  let description = [{
    A required comparison of extents and constants stays, as an `llvm.intr.assume`.

    ```mlir
    arith.addi %a, %b overflow<nsw>   =>   arith.addi %a, %b
    ```
  }];
}

def StripDebugPass : Simt_KernelPass<"strip-debug"> {
  let summary = "Removes the ops that describe variables to a debugger";
}

def UnrollPass : Simt_KernelPass<"unroll"> {
  let summary = "Unrolls short loops that access slices, so that their checks can be grouped";
  let description = [{
    ```mlir
    scf.for %k = %c0 to %c2 step %c1 { simt.load %a[%k] }   =>   simt.load %a[%c0]
                                                                 simt.load %a[%c1]
    ```
  }];
}

def JoinConditionsPass : Simt_KernelPass<"join-conditions"> {
  let summary = "Computes cheap conditions in full, instead of branching on each part";
  let description = [{
    ```
    if (i < n) { if (j + 1 < m) A; }   =>   if (i < n & j + 1 < m) A;
    ```
  }];
}

def HoistLoadsPass : Simt_KernelPass<"hoist-loads"> {
  let summary = "Starts loads of inputs before the thread waits for an earlier one";
  let description = [{
    A load keeps its guards, and passes no check, loop or collective.

    ```
    s[t] = a[i];                     x = a[i]; if (t < 3) y = a[j];
    if (t < 3) s[u] = a[j];     =>   s[t] = x; if (t < 3) s[u] = y;
    ```
  }];
}

def InterleavePass : Simt_KernelPass<"interleave"> {
  let summary = "Runs several rounds of a loop side by side, so that their loads overlap";
  let description = [{
    Only checks, arithmetic and loads of read-only memory move ahead of an earlier round, and each
    round keeps their order. Of two checks that fail, a later round's may be the one reported.

    ```
    for (; i < n; i += s)         for (; i + s < n; i += 2 * s) {
      sum += a[i];           =>     x = a[i]; y = a[i + s]; sum += x; sum += y;
                                  }
                                  for (; i < n; i += s) sum += a[i];
    ```
  }];
}

def MergeGuardsPass : Simt_KernelPass<"merge-guards"> {
  let summary = "Gives a run of similarly guarded accesses a path with no guards";
  let description = [{
    Branches keep accesses from being joined or overlapped. Conditions count as similar if they
    differ only by constants, so that nearly all threads pass all of them or none. A short loop that
    leaves early at a tensor's edge is unrolled in the same way.

    ```
    if (i < n) A; if (i + 1 < n) B;   =>   if (i < n && i + 1 < n) { A; B; } else { as before }
    ```
  }];
}

def GroupChecksPass : Simt_KernelPass<"group-checks"> {
  let summary = "Moves checks ahead of earlier loads and stores";
  let description = [{
    A group of checks becomes one branch, and the accesses after it can be joined. The checks keep
    their order, so the same one fails first. Neighbouring accesses then move next to each other.

    ```
    check i; load a[i]; check j; load a[j]   =>   check i; check j; load a[i]; load a[j]
    ```
  }];
}

def SpecializeSlicesPass : Simt_ModulePass<"specialize-slices"> {
  let summary = "Adds a form of each kernel for dense, aligned tensors";
  let description = [{
    The new form asks for alignment only of slices with neighbouring accesses, which can then be
    joined. The launch falls back to the original.

    ```mlir
    simt.kernel @k { simt.slice ... }   =>   also:  simt.kernel @k$dense { simt.slice ... dense aligned }
    ```
  }];
}

def StartEarlyPass : Simt_ModulePass<"start-early"> {
  let summary = "Lets each tile kernel start while the launch before it still runs";
  let description = [{
    Every thread waits for that launch before it first stores or can fail, and at the latest before it ends.
    So a launch that is complete implies that all earlier ones are. There is one more place to wait ahead of
    each of the first inputs' loads, and the launch takes the last one that is safe.

    ```
    load a[i]; store b[i]   =>   await_earlier 1 (a); load a[i]; await_earlier 2; store b[i]
    ```
  }];
}

def NumberSitesPass : Simt_ModulePass<"number-sites"> {
  let summary = "Lists the places where a kernel can fail";
  let description = [{
    Each check and collective gets its place in the module's `simt.sites`, which grows if it exists.

    ```mlir
    simt.barrier block   =>   simt.barrier block {simt.site = 0}
    ```
  }];
}

#endif
