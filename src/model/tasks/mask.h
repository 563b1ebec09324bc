/* One bit for each task in a window of indexes, for a task set that has too many ranges. */
#pragma once

#include "base/bitmap.h"
#include "model/tasks/ranges.h"

struct task_mask {
    uint32_t origin;     /* The task of the first bit. */
    struct bitmap *bits; /* Both the origin and the size are multiples of 64. */
};
typedef struct task_mask TaskMask;

/* An empty window with these tasks in it. They are less than MAX_MASK_SPAN apart. */
struct task_mask *task_mask_new(uint32_t first, uint32_t last);
void task_mask_free(struct task_mask *mask); /* Accepts NULL. */
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TaskMask, task_mask_free)

/* These two pass over what lies outside the window. */
void task_mask_add_range(struct task_mask *mask, struct range range);
void task_mask_add_mask(struct task_mask *mask, const struct task_mask *other);

bool task_mask_covers(const struct task_mask *mask, uint32_t task); /* It is in the window. */
bool task_mask_next(const struct task_mask *mask, uint32_t from, uint32_t *task);
uint32_t task_mask_max(const struct task_mask *mask); /* Of a mask that is not empty. */
/* Appends its tasks as ranges, and returns false if it stopped at the limit. */
bool task_mask_list(const struct task_mask *mask, GArray *ranges, guint limit);

/* "FIRST-LAST:BASE64". This is stored, so the format is permanent. */
void task_mask_format(GString *out, const struct task_mask *mask);
struct task_mask *task_mask_parse(const char *text); /* NULL if it is malformed. */
