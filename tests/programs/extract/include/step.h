#pragma once
#include "wall.h"

#if defined(EVEN_STEPS) && ODD_WALL
#define STEP 2
#else
#define STEP 1
#endif
