/* The script that tells a fake driver or layer what to be and how to misbehave.
 *
 * It lives in the library's own file, so every process that loads the library sees the same one.
 * Each line is a stage and then words, which run from left to right at that stage:
 *
 *     load set gpus 2
 *     devices if env BOOM say goodbye abort
 *
 * `if` and `unless` end the line when their condition says so. script.c lists the words. */
#pragma once

#include <stddef.h>

void run_stage(const char *stage);

/* The latest value given by `set KEY VALUE`, or `otherwise`. */
const char *setting(const char *key, const char *otherwise);
long number(const char *key, long otherwise);

/* Whether `set KEY VALUE` has ever run. */
int listed(const char *key, const char *value);

/* Appends "NAME EVENT helper|program" to the file given by `set journal PATH`. */
void journal(const char *event);

/* Answers a clGet*Info query. */
int answer(const void *value, size_t length, size_t size, void *out, size_t *size_ret);
int answer_text(const char *text, size_t size, void *out, size_t *size_ret);
