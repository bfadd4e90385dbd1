// Classic kernels, written again with views and iterators. Their peer is nvcc's build of the
// original.
#pragma once

#include "views/gemv.h"
#include "views/softmax.h"
#include "views/stencil_1d.h"
