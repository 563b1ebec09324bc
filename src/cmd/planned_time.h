/* sreport's Planned: at each moment, the lesser of what stood free and what jobs waited for. */
#pragma once

#include <glib.h>
#include <stdint.h>

struct planned_time;
typedef struct planned_time PlannedTime;

enum planned_side { PLANNED_FREE, PLANNED_WANTED, PLANNED_SIDES };

/* Each array of amounts has one for each resource. */
struct planned_time *planned_time_new(size_t resources);
void planned_time_free(struct planned_time *planned);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PlannedTime, planned_time_free)

/* Between these times there was that much more of it, or less if the amount is negative. */
void planned_time_note(struct planned_time *planned, enum planned_side side, const int64_t *amounts,
                       int64_t since, int64_t until);
void planned_time_sum(const struct planned_time *planned, int64_t *totals); /* Times seconds. */
