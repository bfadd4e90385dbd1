// Kernels that rest on rings of copies, barriers for the grid and the winners of atomics.
#pragma once

#include "expert/breadth_first.h"
#include "expert/conjugate_gradients.h"
#include "expert/gemm_ring.h"
