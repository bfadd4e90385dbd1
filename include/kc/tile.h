// Everything that a tile kernel uses, without the host API.
#pragma once

#include <kc/tile/elementwise.h>
#include <kc/tile/math.h>
#include <kc/tile/memory.h>
#include <kc/tile/mma.h>
#include <kc/tile/out.h>
#include <kc/tile/ragged.h>
#include <kc/tile/reduce.h>
#include <kc/tile/shape.h>
#include <kc/tile/sort.h>
#include <kc/tile/tile.h>
