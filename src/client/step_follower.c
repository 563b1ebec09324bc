#include "client/step_follower.h"

#include "base/fault.h"
#include "base/hostlist.h"
#include "cli/tool.h"

/* How long the last of a node's output may take once the controller says that the step is over. */
enum { FINAL_OUTPUT_SECONDS = 2 };

struct follower_node {
    bool is_over;
    char *outage; /* Why it last could not be reached, if nothing has come from it since. */
};

struct step_follower {
    struct step_follower_config config;
    struct stream_client *stream;
    struct client_session *client_session;
    GPtrArray *names;
    uint32_t nodes_left;
    bool held;
    int64_t last_activity;
    GError *refusal;
    struct follower_node nodes[];
};

void step_follower_node_leave(struct step_follower *follower, uint32_t node)
{
    if (follower->nodes[node].is_over)
        return;
    follower->nodes[node].is_over = true;
    follower->nodes_left--;
    stream_client_node_give_up(follower->stream, node);
}

static void node_end(struct step_follower *follower, uint32_t node, const char *failure)
{
    if (follower->nodes[node].is_over)
        return;
    step_follower_node_leave(follower, node);
    follower->config.ended(follower->config.context, node, failure);
}

static void message_receive(void *context, uint32_t node, const Upward *message)
{
    struct step_follower *follower = context;
    follower->last_activity = g_get_monotonic_time();
    g_clear_pointer(&follower->nodes[node].outage, g_free);
    if (message->body_case == UPWARD__BODY_DONE)
        node_end(follower, node, *message->done ? message->done : NULL);
    else
        follower->config.received(follower->config.context, node, message);
}

static void outage_keep(void *context, uint32_t node, const char *name, const char *cause,
                        bool was_reached)
{
    struct step_follower *follower = context;
    g_free(follower->nodes[node].outage);
    follower->nodes[node].outage = g_strdup(cause);
    if (follower->config.reports_unreachable)
        tool_say("%s cannot be reached, and is being tried again: %s", name, cause);
    follower->config.reports_unreachable = false;
    /* There is nothing to wait for. */
    if (stream_client_lacks_agent(follower->stream) && follower->config.timeout_seconds)
        follower->config.timeout_seconds = FINAL_OUTPUT_SECONDS;
}

static void refusal_keep(void *context, const GError *error)
{
    ((struct step_follower *)context)->refusal = g_error_copy(error);
}

static const struct stream_client_handler handler = { message_receive, outage_keep, refusal_keep };

struct step_follower *step_follower_new(const struct step_follower_config *config, GError **error)
{
    g_autoptr(ClientSession) client_session = config->client_session;
    GPtrArray *names = hostlist_parse(config->step->nodes, error);
    if (!names)
        return NULL;
    g_autoptr(StepFollower) follower =
        g_malloc0(sizeof(*follower) + names->len * sizeof(*follower->nodes));
    follower->config = *config;
    follower->names = names;
    follower->nodes_left = names->len;
    follower->last_activity = g_get_monotonic_time();
    follower->client_session = g_steal_pointer(&client_session);
    follower->stream = stream_client_new(config->step, config->role, &handler, follower, error);
    return follower->stream ? g_steal_pointer(&follower) : NULL;
}

void step_follower_free(struct step_follower *follower)
{
    if (!follower)
        return;
    stream_client_free(follower->stream);
    client_session_free(follower->client_session);
    for (guint i = 0; i < follower->names->len; i++)
        g_free(follower->nodes[i].outage);
    g_ptr_array_unref(follower->names);
    g_clear_error(&follower->refusal);
    g_free(follower);
}

/* In milliseconds, or -1 for no end. */
static int timeout_left(const struct step_follower *follower)
{
    if (follower->held || !follower->config.timeout_seconds)
        return -1;
    int64_t end =
        follower->last_activity + (int64_t)follower->config.timeout_seconds * G_USEC_PER_SEC;
    return (int)CLAMP((end - g_get_monotonic_time() + 999) / 1000, 0, INT_MAX);
}

static void nodes_give_up(struct step_follower *follower)
{
    for (uint32_t node = 0; node < follower->names->len; node++) {
        const char *outage = follower->nodes[node].outage;
        g_autofree char *failure =
            g_strdup_printf("no answer within %u s%s%s", follower->config.timeout_seconds,
                            outage ? ": " : "", outage ?: "");
        node_end(follower, node, failure);
    }
}

/* The controller refuses the call only when the step has already gone. */
static void client_session_serve(struct step_follower *follower, const struct pollfd *entry)
{
    if (client_session_advance(follower->client_session, entry, NULL) &&
        !client_session_is_over(follower->client_session))
        return;
    g_clear_pointer(&follower->client_session, client_session_free);
    follower->config.timeout_seconds = FINAL_OUTPUT_SECONDS;
    follower->last_activity = g_get_monotonic_time();
}

bool step_follower_poll(struct step_follower *follower, struct pollfd *other, GError **error)
{
    enum { STREAM, CLIENT_SESSION, OTHER };
    struct pollfd polls[] = { [CLIENT_SESSION].fd = -1, [OTHER].fd = -1 };
    if (other)
        polls[OTHER] = *other;
    /* As an unsigned number, -1 is the longest wait. */
    unsigned for_stream = (unsigned)stream_client_prepare(follower->stream, &polls[STREAM]);
    unsigned for_timeout = (unsigned)timeout_left(follower);
    int timeout = (int)MIN(for_stream, for_timeout);
    if (follower->client_session)
        client_session_prepare(follower->client_session, &polls[CLIENT_SESSION], &timeout);
    if (poll(polls, G_N_ELEMENTS(polls), timeout) < 0 && errno != EINTR)
        return fault_set_errno(error, "cannot wait for the step");
    if (other)
        *other = polls[OTHER];

    stream_client_serve(follower->stream, polls[STREAM].revents);
    if (follower->refusal) {
        g_propagate_error(error, g_steal_pointer(&follower->refusal));
        return false;
    }
    if (follower->client_session)
        client_session_serve(follower, &polls[CLIENT_SESSION]);
    if (!polls[STREAM].revents && timeout_left(follower) == 0)
        nodes_give_up(follower);
    return true;
}

bool step_follower_is_over(const struct step_follower *follower)
{
    return follower->nodes_left == 0;
}

const char *step_follower_node_name(const struct step_follower *follower, uint32_t node)
{
    return follower->names->pdata[node];
}

void step_follower_hold(struct step_follower *follower, bool held)
{
    if (held == follower->held)
        return;
    follower->held = held;
    follower->last_activity = g_get_monotonic_time();
    stream_client_hold(follower->stream, held);
}

bool step_follower_has_room(const struct step_follower *follower)
{
    return stream_client_has_room(follower->stream);
}

void step_follower_send(struct step_follower *follower, const Downward *message)
{
    follower->last_activity = g_get_monotonic_time();
    stream_client_send(follower->stream, message);
}
