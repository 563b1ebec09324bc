/* Builds the core from what is stored. */
#pragma once

#include "controller/controller.h"
#include "store/store.h"

/* Also replaces the controller's tokens and its uptime. */
struct cluster *core_restore(struct controller *controller, struct store *store, struct instant now,
                             GError **error);
int64_t uptime_now(const struct controller *controller); /* See store_uptime_read(). */

/* The stored outcomes of some jobs, on their way from a reader to the core. */
struct lesson {
    GArray *ids; /* uint64_t */
    GArray *outcomes;
    struct arena *arena;
};
typedef struct lesson Lesson;

struct lesson *lesson_new(GArray *ids); /* Takes the ids. */
void lesson_free(struct lesson *lesson);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Lesson, lesson_free)
bool lesson_read(struct lesson *lesson, struct store *store, GError **error);
void lesson_teach(const struct lesson *lesson, struct cluster *cluster);
