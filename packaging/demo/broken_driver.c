/* A driver that aborts as soon as it is loaded, as one does that finds its firmware missing. */
#include <stdio.h>
#include <stdlib.h>

__attribute__((constructor)) static void start(void)
{
    fputs("fatal: no firmware for this device\n", stderr);
    abort();
}

void *clGetExtensionFunctionAddress(const char *name)
{
    (void)name;
    return NULL;
}
