// One of each thing that a compiled kernel may ask of the linker.
#include <math.h>
#include <stdlib.h>
#include <string.h>

static const char *names[] = {"zero", "one", "two"};
static char scratch[8192] __attribute__((aligned(64)));
int calls = 40;
double (*function)(double) = cbrt;

const char *name(int index) { return names[index]; }
int count(void) { return ++calls; }
int root(int cube) { return lround(function(cube)); }

char *filled(int size)
{
    return memset(scratch, 'x', size);
}
