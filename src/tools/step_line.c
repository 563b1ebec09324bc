#include "tools/step_line.h"

#include "model/fault.h"
#include "model/hostlist.h"
#include "tools/tool.h"

/* How long the last of a node's output may take once the controller says that the step is over. */
enum { LAST_WORDS_SECONDS = 2 };

struct line_node {
    bool is_over;
    char *outage; /* Why it last could not be reached, if nothing has come from it since. */
};

struct step_line {
    struct step_line_plan plan;
    struct stream_client *stream;
    struct attendant *attendant;
    GPtrArray *names;
    uint32_t nodes_left;
    bool held;
    int64_t last_movement;
    GError *refusal;
    struct line_node nodes[];
};

void step_line_node_leave(struct step_line *line, uint32_t node)
{
    if (line->nodes[node].is_over)
        return;
    line->nodes[node].is_over = true;
    line->nodes_left--;
    stream_client_node_give_up(line->stream, node);
}

static void node_end(struct step_line *line, uint32_t node, const char *failure)
{
    if (line->nodes[node].is_over)
        return;
    step_line_node_leave(line, node);
    line->plan.ended(line->plan.context, node, failure);
}

static void message_receive(void *context, uint32_t node, const Upward *message)
{
    struct step_line *line = context;
    line->last_movement = g_get_monotonic_time();
    g_clear_pointer(&line->nodes[node].outage, g_free);
    if (message->body_case == UPWARD__BODY_DONE)
        node_end(line, node, *message->done ? message->done : NULL);
    else
        line->plan.received(line->plan.context, node, message);
}

static void outage_keep(void *context, uint32_t node, const char *name, const char *cause,
                        bool was_reached)
{
    struct step_line *line = context;
    g_free(line->nodes[node].outage);
    line->nodes[node].outage = g_strdup(cause);
    if (line->plan.waits_aloud)
        tool_say("%s cannot be reached, and is being tried again: %s", name, cause);
    line->plan.waits_aloud = false;
    /* There is nothing to wait for. */
    if (stream_client_lacks_agent(line->stream) && line->plan.patience_seconds)
        line->plan.patience_seconds = LAST_WORDS_SECONDS;
}

static void refusal_keep(void *context, const GError *error)
{
    ((struct step_line *)context)->refusal = g_error_copy(error);
}

static const struct stream_client_handler handler = { message_receive, outage_keep, refusal_keep };

struct step_line *step_line_new(const struct step_line_plan *plan, GError **error)
{
    g_autoptr(Attendant) attendant = plan->attendant;
    GPtrArray *names = hostlist_parse(plan->step->nodes, error);
    if (!names)
        return NULL;
    g_autoptr(StepLine) line = g_malloc0(sizeof(*line) + names->len * sizeof(*line->nodes));
    line->plan = *plan;
    line->names = names;
    line->nodes_left = names->len;
    line->last_movement = g_get_monotonic_time();
    line->attendant = g_steal_pointer(&attendant);
    line->stream = stream_client_new(plan->step, plan->role, &handler, line, error);
    return line->stream ? g_steal_pointer(&line) : NULL;
}

void step_line_free(struct step_line *line)
{
    if (!line)
        return;
    stream_client_free(line->stream);
    attendant_free(line->attendant);
    for (guint i = 0; i < line->names->len; i++)
        g_free(line->nodes[i].outage);
    g_ptr_array_unref(line->names);
    g_clear_error(&line->refusal);
    g_free(line);
}

/* In milliseconds, or -1 for no end. */
static int patience_left(const struct step_line *line)
{
    if (line->held || !line->plan.patience_seconds)
        return -1;
    int64_t end = line->last_movement + (int64_t)line->plan.patience_seconds * G_USEC_PER_SEC;
    return (int)CLAMP((end - g_get_monotonic_time() + 999) / 1000, 0, INT_MAX);
}

static void nodes_give_up(struct step_line *line)
{
    for (uint32_t node = 0; node < line->names->len; node++) {
        const char *outage = line->nodes[node].outage;
        g_autofree char *failure =
            g_strdup_printf("no answer within %u s%s%s", line->plan.patience_seconds,
                            outage ? ": " : "", outage ?: "");
        node_end(line, node, failure);
    }
}

/* The controller refuses the call only when the step has already gone. */
static void attendant_serve(struct step_line *line, const struct pollfd *entry)
{
    if (attendant_advance(line->attendant, entry, NULL) && !attendant_is_over(line->attendant))
        return;
    g_clear_pointer(&line->attendant, attendant_free);
    line->plan.patience_seconds = LAST_WORDS_SECONDS;
    line->last_movement = g_get_monotonic_time();
}

bool step_line_turn(struct step_line *line, struct pollfd *other, GError **error)
{
    enum { STREAM, ATTENDANT, OTHER };
    struct pollfd polls[] = { [ATTENDANT].fd = -1, [OTHER].fd = -1 };
    if (other)
        polls[OTHER] = *other;
    /* As an unsigned number, -1 is the longest wait. */
    unsigned for_stream = (unsigned)stream_client_prepare(line->stream, &polls[STREAM]);
    unsigned for_patience = (unsigned)patience_left(line);
    int timeout = (int)MIN(for_stream, for_patience);
    if (line->attendant)
        attendant_prepare(line->attendant, &polls[ATTENDANT], &timeout);
    if (poll(polls, G_N_ELEMENTS(polls), timeout) < 0 && errno != EINTR)
        return fault_set_errno(error, "cannot wait for the step");
    if (other)
        *other = polls[OTHER];

    stream_client_serve(line->stream, polls[STREAM].revents);
    if (line->refusal) {
        g_propagate_error(error, g_steal_pointer(&line->refusal));
        return false;
    }
    if (line->attendant)
        attendant_serve(line, &polls[ATTENDANT]);
    if (!polls[STREAM].revents && patience_left(line) == 0)
        nodes_give_up(line);
    return true;
}

bool step_line_is_over(const struct step_line *line)
{
    return line->nodes_left == 0;
}

const char *step_line_node_name(const struct step_line *line, uint32_t node)
{
    return line->names->pdata[node];
}

void step_line_hold(struct step_line *line, bool held)
{
    if (held == line->held)
        return;
    line->held = held;
    line->last_movement = g_get_monotonic_time();
    stream_client_hold(line->stream, held);
}

bool step_line_has_room(const struct step_line *line)
{
    return stream_client_has_room(line->stream);
}

void step_line_send(struct step_line *line, const Downward *message)
{
    line->last_movement = g_get_monotonic_time();
    stream_client_send(line->stream, message);
}
