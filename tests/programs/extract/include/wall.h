#ifndef ODD_WALL
#define ODD_WALL 0
#endif
#define WALL (10 + ODD_WALL)
