/* A plain library for a fake driver to need, load or fault in. It is no driver itself. */
#include "opencl.h"

#ifdef STATIC_TLS
/* Far more than the dynamic linker keeps in reserve for libraries loaded later. */
static __thread volatile char block[1 << 20] __attribute__((tls_model("initial-exec")));
EXPORTED void dependency(void) { block[0] = 1; }
#else
static int *volatile nowhere;
EXPORTED void dependency(void) { *nowhere = 1; }
#endif
