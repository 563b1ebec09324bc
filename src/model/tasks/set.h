/* The indexes of an array's tasks. Ten million take a few bytes, or 2 MiB if they are scattered. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#define MAX_TASK_RANGES 20000U   /* A set with more ranges than this is kept as bits, */
#define MAX_MASK_SPAN (1U << 24) /* if its indexes lie closer together than this. */

struct task_set;
typedef struct task_set TaskSet;

struct task_set *task_set_new(void);
/* "1,4-9:2", with or without brackets. With a throttle to fill, also "%N" after a range. */
struct task_set *task_set_parse(const char *text, uint32_t *throttle, GError **error);
struct task_set *task_set_copy(const struct task_set *set);
void task_set_free(struct task_set *set);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TaskSet, task_set_free)

/*
 * "0-2,5,9" or "1-99:2", which task_set_parse() reads back. A set of very many ranges is written as
 * its first few and "...", followed by all of it in a packed form that is not for people to read.
 */
void task_set_format(GString *out, const struct task_set *set);
size_t task_text_readable_length(const char *text); /* Without that packed form. */

uint32_t task_set_count(const struct task_set *set);
size_t task_set_bytes(const struct task_set *set); /* In memory. */
bool task_set_contains(const struct task_set *set, uint32_t task);
bool task_set_intersects(const struct task_set *first, const struct task_set *second);
struct task_set *task_set_common(const struct task_set *set, const struct task_set *wanted);
/* Finds the lowest task that is at least `from`. */
bool task_set_next(const struct task_set *set, uint32_t from, uint32_t *task);
uint32_t task_set_max(const struct task_set *set);  /* Of a set that is not empty. */
uint32_t task_set_step(const struct task_set *set); /* The gap if it is even, or else 1. */

void task_set_add(struct task_set *set, uint32_t task);
void task_set_merge(struct task_set *set, const struct task_set *other); /* Adds all of them. */
void task_set_remove(struct task_set *set, uint32_t task);
/* Moves the tasks that are also in `wanted` into a new set. */
struct task_set *task_set_extract(struct task_set *set, const struct task_set *wanted);
/* At most how many ranges there would be, were a subset taken out. */
uint64_t task_set_cuts(const struct task_set *set, const struct task_set *subset);
