/* What the two halves of the host program share. */
#pragma once

#include <stdio.h>
#include <string.h>

#define IS(a, b) (strcmp(a, b) == 0)

/* The steps not yet run; a step takes its operands from here. */
extern char **steps;
#define NEXT (*steps++)

/* A copy of standard output that outlives the closing of descriptors 0 to 2. */
extern FILE *out;

/* Runs a step that changes or inspects the process itself. Returns 0 for any other word. */
int process_step(const char *step);

_Noreturn void fail(const char *what);
