/* A library that is nothing but symbols: -DSYMBOLS='DEFINES(f) NEEDS(g)'. */
#include "opencl.h"

#define DEFINES(name) EXPORTED void name(void) {}
#define NEEDS(name) void name(void); EXPORTED void call_##name(void) { name(); }
SYMBOLS
