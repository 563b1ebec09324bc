/* Events from several sources, put in order of time. */
#include <stdio.h>
#include <string.h>

#include "base/order.h"
#include "cmd/why/why.h"

struct event {
    int64_t time;
    int rank;
    const char *text;
};

GArray *why_timeline_new(void)
{
    return g_array_new(false, false, sizeof(struct event));
}

void why_event_add(GArray *timeline, int64_t time, int rank, const char *text)
{
    struct event event = { time, rank, g_intern_string(text) };
    if (time)
        g_array_append_val(timeline, event);
}

static int events_compare(const void *first, const void *second)
{
    const struct event *a = first, *b = second;
    return a->time == b->time ? a->rank - b->rank : ORDER_OF(a->time, b->time);
}

void why_timeline_print(GArray *timeline)
{
    const struct why_listener *listener = why_listener();
    if (timeline->len > 0 && !listener)
        puts("Timeline:");
    g_array_sort(timeline, events_compare); /* It is stable. */
    for (guint i = 0; i < timeline->len; i++) {
        const struct event *event = &g_array_index(timeline, struct event, i);
        if (listener) {
            listener->event(listener->context, event->time, event->text);
            continue;
        }
        const char *date = why_date(event->time);
        /* A hook's output has lines. Each is marked, so that none passes for an event. */
        g_auto(GStrv) lines = g_strsplit(event->text, "\n", -1);
        for (char **line = lines; *line; line++)
            if (line == lines)
                why_line(NULL, "  %s  %s", date, *line);
            else if (**line)
                why_line(NULL, "  %*s  | %s", (int)strlen(date), "", *line);
    }
}
