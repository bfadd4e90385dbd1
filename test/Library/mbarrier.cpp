// A user's mbarriers are the dialect's own ops, wherever in shared memory they lie.
// RUN: %kernelc build --emit=simt %s -o %t.mlir
// RUN: kernelc-opt %t.mlir | FileCheck %s --check-prefix=IR --implicit-check-not=unsafe_ptx
// RUN: %kernelc build --emit=ptx --arch=sm_90a %s -o %t.ptx
// RUN: FileCheck %s --check-prefix=PTX --implicit-check-not=bra.uni\ again < %t.ptx
// RUN: %if ptxas %{ %ptxas -arch=sm_90a %t.ptx -o %t.cubin %}
// RUN: %kernelc build --emit=ptx --arch=sm_80 %s -o - | FileCheck %s --check-prefix=OLD --implicit-check-not=mbarrier.
// RUN: %kernelc check --report %s | FileCheck %s --check-prefix=REPORT
// RUN: %verify -Xclang -verify-ignore-unexpected=note -DMISUSE=1 %s
// RUN: %verify -Xclang -verify-ignore-unexpected=note -DMISUSE=2 %s
#include <kc/kc.h>

using kc::unsafe::Mbarrier;

// OLD: .target sm_80
#ifndef MISUSE
struct Stage {
  float data[4];
  std::uint64_t full;
};

// IR-LABEL: simt.kernel @in_a_struct
// IR-DAG: %[[AT:.*]] = arith.constant 136 : i64
// IR: simt.mbarrier_init %{{.*}}[%[[AT]]], {{.*}}unsafe}
// IR: simt.mbarrier_arrive %{{.*}}[%[[AT]]] expects {{.*}}unsafe}
// IR: simt.mbarrier_wait %{{.*}}[%[[AT]]], {{.*}}unsafe}
// PTX-LABEL: .entry in_a_struct
// PTX: mbarrier.init.shared::cta.b64
// PTX-NEXT: fence.mbarrier_init.release.cluster;
// PTX-NEXT: fence.proxy.async;
// PTX: mbarrier.arrive.expect_tx.shared::cta.b64 _, [%r{{[0-9]+}}], %r
// PTX: mbarrier.try_wait.parity
// PTX-NEXT: bra again;
extern "C" [[kc::kernel, kc::block(32)]] void in_a_struct(int bytes, int phase) {
  kc::Shared<Stage, 2, 3> stages;
  const Mbarrier full(stages(1, 2).full);
  if (kc::thread_idx().x == 0) {
    // REPORT: mbarrier.cpp:[[@LINE+1]]: an mbarrier
    full.init(1);
    full.arrive_and_expect(bytes);
  }
  kc::sync_threads();
  full.wait(phase);
}

// IR-LABEL: simt.kernel @chosen
// IR-COUNT-2: simt.mbarrier_arrive
extern "C" [[kc::kernel, kc::block(32)]] void chosen(int which) {
  kc::Shared<std::uint64_t, 1> first;
  kc::Shared<std::uint64_t, 2> second;
  const Mbarrier all[] = {Mbarrier(first[0]), Mbarrier(second[0]), Mbarrier(second[1])};
  all[which].arrive();
}
#elif MISUSE == 1
[[kc::kernel]] void in_a_tensor(kc::DisjointSlice<std::uint64_t> words) {
  Mbarrier(words[kc::index_1d()]).arrive(); // expected-error {{must be in shared memory}}
}
#else
// An mbarrier orders nothing for the prover.
[[kc::kernel, kc::block(32)]] void unordered(kc::DisjointSlice<int> out) {
  kc::Shared<std::uint64_t, 1> state;
  kc::Shared<int, 32> values;
  const int t = kc::thread_idx().x;
  values[t] = t; // expected-error {{[kc-race]}}
  Mbarrier(state[0]).arrive();
  Mbarrier(state[0]).wait(0);
  out[kc::index_1d()] = values[t ^ 1];
}
#endif
