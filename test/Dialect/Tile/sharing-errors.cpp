// What blocks cannot share is an error for kc::spread, and a warning for kc::split.
// RUN: %verify -Xclang -verify-ignore-unexpected=note %s -DCONTRACT -Xclang -verify=contract
// RUN: not %kernelc build --arch=sm_90a -c %s -DSCAN -o %t 2>&1 | FileCheck %s --check-prefix=SCAN
// RUN: not %kernelc build --arch=sm_90a -c %s -DOUTPUT -o %t 2>&1 | FileCheck %s --check-prefix=OUTPUT
// RUN: not %kernelc build --arch=sm_90a -c %s -DWIDTH -o %t 2>&1 | FileCheck %s --check-prefix=WIDTH
// RUN: not %kernelc build --arch=sm_90a -c %s -DSIZE -o %t 2>&1 | FileCheck %s --check-prefix=SIZE
// RUN: %kernelc build --arch=sm_90a -c %s -DSPLIT -o %t 2>&1 | FileCheck %s --check-prefix=SPLIT
#include <kc/kc.h>

using Row = kc::TileOut<float, 1024>;

#ifdef CONTRACT
// contract-error@+1 {{but not both}}
[[kc::tile_kernel, kc::split, kc::spread(2)]] void both(Row y) {}
// contract-error@+1 {{takes values from 1 to 8}}
[[kc::tile_kernel, kc::split(9)]] void many(Row y) {}
// contract-error@+1 {{applies only to a tile kernel}}
[[kc::kernel, kc::split]] void threads() {}
// contract-error@+1 {{applies only to a tile kernel}}
[[kc::kernel, kc::general_form_only]] void threads_in_general() {}
// contract-error@+1 {{takes values from 0 to 1}}
[[kc::tile_kernel, kc::hopper_only(2)]] void twice_for_hopper(Row y) {}
// contract-error@+1 {{but not both}}
[[kc::tile_kernel, kc::fastest_form_only, kc::general_form_only]] void no_form(Row y) {}
#elif defined(SCAN)
[[kc::tile_kernel, kc::spread(2)]] void scan(Row y) {
  // SCAN: :[[@LINE+1]]:{{.*}}error: 'kc::spread' shares out rows of 1024, but a scan along them
  y.store(kc::scan_sum<0>(y.load()));
}
#elif defined(OUTPUT)
[[kc::tile_kernel, kc::spread(2)]] void first(Row y) {
  // OUTPUT: :[[@LINE+1]]:{{.*}}error: {{.*}}'y' must be accessed only in tiles of that width
  const auto start = y.load<1>(0);
  y.store(y.load() - start);
}
#elif defined(WIDTH)
// WIDTH: :[[@LINE+1]]:{{.*}}error: 'kc::spread' over 3 blocks needs a multiple of 24
[[kc::tile_kernel, kc::spread(3)]] void uneven(Row y) { y.store(y.load()); }
#elif defined(SIZE)
// SIZE: :[[@LINE+1]]:{{.*}}error: this tile takes 1048576 bytes, but a cluster's registers hold 524288
[[kc::tile_kernel, kc::spread(2)]] void large(kc::TileOut<float, 262144> y) { y.store(y.load()); }
#else
// SPLIT-DAG: :[[@LINE+1]]:{{.*}}warning: {{.*}}'decays' is not split among blocks, as its loop carries something else
[[kc::tile_kernel, kc::split(2)]] void decays(Row y, kc::Slice<float, 2> x) {
  kc::Tile<float, 1, 1024> sum;
  for (kc::Index i = 0; i < x.extent(0); ++i)
    sum = sum / 2 + kc::load<1, 1024>(x, i, 0);
  y.store(kc::reshape<1024>(sum));
}

// SPLIT-DAG: :[[@LINE+1]]:{{.*}}warning: {{.*}}'large' is not split among blocks, as its sums do not fit
[[kc::tile_kernel, kc::split(2)]] void large(kc::TileOut<float, 192, 160> c,
                                             kc::Slice<kc::f16, 2> a) {
  kc::Tile<float, 192, 160> sum;
  for (kc::Index k = 0; k < a.extent(1) / 64; ++k)
    sum = kc::mma(kc::load<192, 64>(a, c.index(0), k), kc::load<64, 160>(a, k, c.index(1)), sum);
  c.store(sum);
}

// SPLIT-DAG: :[[@LINE+1]]:{{.*}}warning: {{.*}}'stores' is not split among blocks, as it writes before
[[kc::tile_kernel, kc::split(2)]] void stores(Row y, kc::Slice<float> x, int n) {
  kc::Tile<float, 1024> sum;
  y.store(sum);
  for (int i = 0; i < n; ++i)
    sum += kc::load<1024>(x, i);
  y.store(sum);
}

// SPLIT-DAG: :[[@LINE+1]]:{{.*}}warning: {{.*}}'causal' is not split among blocks, as its loop's length depends
[[kc::tile_kernel, kc::split]] void causal(kc::TileOut<float, 64, 64> c, kc::Slice<kc::f16, 2> a) {
  kc::Tile<float, 64, 64> sum;
  for (kc::Index k = 0; k <= c.index(0); ++k)
    sum = kc::mma(kc::load<64, 64>(a, c.index(0), k), kc::load<64, 64>(a, k, c.index(1)), sum);
  c.store(sum);
}

// SPLIT-DAG: :[[@LINE+1]]:{{.*}}warning: {{.*}}'plain' is not split among blocks, as stream-K needs the form with TMA
[[kc::tile_kernel, kc::split]] void plain(Row y, kc::Slice<float> x, int n) {
  kc::Tile<float, 1024> sum;
  for (int i = 0; i < n; ++i)
    sum += kc::load<1024>(x, i);
  y.store(sum);
}
#endif
