#include "client/step_follower.h"

#include "base/hostlist.h"
#include "client/client_poll.h"

/* How long the last of a node's output may take once the controller says that the step is over. */
enum { FINAL_OUTPUT_SECONDS = 2 };

struct follower_node {
    bool is_over;
    char *outage; /* Why it last could not be reached, if nothing has come from it since. */
};

struct step_follower {
    struct client *client;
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
        client_note(follower->client, CLIENT_NOTE_NOTICE,
                    "%s cannot be reached, and is being tried again: %s", name, cause);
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

struct step_follower *step_follower_new(struct client *client,
                                        const struct step_follower_config *config, GError **error)
{
    g_autoptr(ClientSession) client_session = config->client_session;
    GPtrArray *names = hostlist_parse(config->step->nodes, error);
    if (!names)
        return NULL;
    g_autoptr(StepFollower) follower =
        g_malloc0(sizeof(*follower) + names->len * sizeof(*follower->nodes));
    follower->client = client;
    follower->config = *config;
    follower->names = names;
    follower->nodes_left = names->len;
    follower->last_activity = g_get_monotonic_time();
    follower->client_session = g_steal_pointer(&client_session);
    follower->stream =
        stream_client_new(client, config->step, config->role, &handler, follower, error);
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

/* When the remaining nodes are given up, or 0. */
static int64_t deadline_of(const struct step_follower *follower)
{
    if (follower->held || !follower->config.timeout_seconds)
        return 0;
    return follower->last_activity + follower->config.timeout_seconds * G_TIME_SPAN_SECOND;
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

bool step_follower_poll(struct step_follower *follower, struct pollfd *other, GError **error)
{
    struct client_poll wait = {
        .session = follower->client_session,
        .stream = follower->stream,
        .others = other,
        .other_count = other != NULL,
        .deadline = deadline_of(follower),
    };
    /* The controller refuses the session only when the step has already gone. */
    client_poll_wait(&wait, NULL);
    if (follower->refusal) {
        g_propagate_error(error, g_steal_pointer(&follower->refusal));
        return false;
    }
    if (follower->client_session && client_session_is_over(follower->client_session)) {
        g_clear_pointer(&follower->client_session, client_session_free);
        follower->config.timeout_seconds = FINAL_OUTPUT_SECONDS;
        follower->last_activity = g_get_monotonic_time();
    }
    int64_t deadline = deadline_of(follower);
    if (!wait.stream_was_ready && deadline && g_get_monotonic_time() >= deadline)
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
