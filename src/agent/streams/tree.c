#include "agent/streams/tree.h"

enum {
    ANSWER_MS = 900,
    FIRST_PAUSE_US = 5000,
    LONGEST_PAUSE_US = 500000,
};

struct tree {
    const struct tree_context *tree_context;
    Attach *attach;
    struct hop *upstream;
    GQueue branches;
    bool branches_paused;
};

/* A run of nodes. The agent of the first passes frames on to the others. */
struct branch {
    struct tree *tree;
    GList link;
    uint32_t first; /* An index in Step.nodes. */
    uint32_t count;
    bool is_local;
    struct hop *hop;     /* NULL between tries. */
    struct event *timer; /* For the next try, or for the answer to this one. */
    int64_t accepted_at; /* 0 until this try is answered. */
    int pause_us;
    bool reported; /* The command has been told of this outage. */
};

static void branches_split(struct tree *tree, uint32_t first, uint32_t count);

static void upstream_pause_review(struct tree *tree)
{
    bool congested = false;
    for (const GList *link = tree->branches.head; link && !congested; link = link->next) {
        const struct branch *branch = link->data;
        congested = branch->hop && hop_is_congested(branch->hop);
    }
    hop_pause(tree->upstream, congested);
}

static void branches_pause_review(void *context)
{
    struct tree *tree = context;
    bool congested = hop_is_congested(tree->upstream);
    if (congested == tree->branches_paused)
        return;
    tree->branches_paused = congested;
    for (const GList *link = tree->branches.head; link; link = link->next) {
        const struct branch *branch = link->data;
        if (branch->hop)
            hop_pause(branch->hop, congested);
    }
}

static void branch_free(struct branch *branch)
{
    g_queue_unlink(&branch->tree->branches, &branch->link);
    g_clear_pointer(&branch->hop, hop_close);
    event_free(branch->timer);
    g_free(branch);
}

static void branch_remove(struct branch *branch)
{
    struct tree *tree = branch->tree;
    branch_free(branch);
    upstream_pause_review(tree);
}

static void branch_report(struct branch *branch, const char *cause)
{
    StreamFrame frame = STREAM_FRAME(TROUBLE, trouble, (char *)cause);
    frame.node = branch->first;
    if (!branch->reported)
        hop_send(branch->tree->upstream, &frame);
    branch->reported = true;
}

/*
 * The nodes beyond a failed agent are reached without it. A shepherd that hangs up is not reported:
 * another ConnectRequest shows whether it has ended.
 */
static void branch_broken(void *context, const char *cause)
{
    struct branch *branch = context;
    if (!branch->is_local)
        branch_report(branch, cause);
    hop_close(g_steal_pointer(&branch->hop));
    if (branch->accepted_at && g_get_monotonic_time() - branch->accepted_at > LONGEST_PAUSE_US)
        branch->pause_us = FIRST_PAUSE_US;
    branch->accepted_at = 0;
    event_add(branch->timer, &(struct timeval){ .tv_usec = branch->pause_us });
    branch->pause_us = MIN(2 * branch->pause_us, LONGEST_PAUSE_US);

    uint32_t beyond = branch->count - 1;
    branch->count = 1;
    branches_split(branch->tree, branch->first + 1, beyond);
    upstream_pause_review(branch->tree);
}

static void branch_received(void *context, StreamFrame *frame)
{
    struct branch *branch = context;
    struct tree *tree = branch->tree;
    if (frame->body_case == STREAM_FRAME__BODY_ACCEPTED) {
        event_del(branch->timer);
        branch->accepted_at = g_get_monotonic_time();
        branch->reported = false;
        return;
    }
    if (branch->is_local)
        frame->node = branch->first;
    hop_send(tree->upstream, frame);
    bool is_last = frame->body_case == STREAM_FRAME__BODY_OVER ||
                   frame->body_case == STREAM_FRAME__BODY_REFUSAL;
    if (is_last && branch->count == 1)
        branch_remove(branch);
    branches_pause_review(tree);
}

static void branch_uncongested(void *context)
{
    const struct branch *branch = context;
    upstream_pause_review(branch->tree);
}

static void branch_open(struct branch *branch)
{
    static const struct hop_handler handler = { branch_received, branch_uncongested,
                                                branch_broken };
    const struct tree *tree = branch->tree;
    Attach attach = *tree->attach;
    attach.nodes += branch->first - attach.first_node;
    attach.n_nodes = branch->count;
    attach.first_node = branch->first;
    if (branch->is_local) {
        branch->hop = connector_open(tree->tree_context->connectors, &attach);
    } else {
        branch->hop = peers_open(tree->tree_context->peers, &attach);
        event_add(branch->timer, &(struct timeval){ .tv_usec = 1000L * ANSWER_MS });
    }
    hop_handler_set(branch->hop, &handler, branch);
    hop_pause(branch->hop, tree->branches_paused);
}

/* An agent that is merely slow is still waited for, but no other node waits with it. */
static void branch_wake(evutil_socket_t unused, short what, void *context)
{
    struct branch *branch = context;
    if (!branch->hop) {
        branch_open(branch);
        return;
    }
    g_autofree char *cause = g_strdup_printf("its agent has not answered in %d ms", ANSWER_MS);
    if (branch->count > 1)
        branch_broken(branch, cause);
    else
        branch_report(branch, cause);
}

static void branch_add(struct tree *tree, uint32_t first, uint32_t count, bool is_local)
{
    struct branch *branch = g_new(struct branch, 1);
    *branch = (struct branch){
        .tree = tree,
        .link.data = branch,
        .first = first,
        .count = count,
        .is_local = is_local,
        .timer = evtimer_new(tree->tree_context->loop, branch_wake, branch),
        .pause_us = FIRST_PAUSE_US,
    };
    g_queue_push_tail_link(&tree->branches, &branch->link);
    branch_open(branch);
}

static void branches_split(struct tree *tree, uint32_t first, uint32_t count)
{
    for (uint32_t parts = MIN(MAX(tree->attach->width, 1), count); parts > 0; parts--) {
        uint32_t node_count = count / parts;
        branch_add(tree, first, node_count, false);
        first += node_count;
        count -= node_count;
    }
}

/* What a branch misses before it has answered is sent again when its nodes join. */
static void branch_send(struct branch *branch, const StreamFrame *frame)
{
    if (!branch->accepted_at)
        return;
    hop_send(branch->hop, frame);
    if (hop_is_congested(branch->hop))
        hop_pause(branch->tree->upstream, true);
}

static void node_send(struct tree *tree, const StreamFrame *frame)
{
    for (const GList *link = tree->branches.head; link; link = link->next) {
        struct branch *branch = link->data;
        if (frame->node - branch->first >= branch->count)
            continue;
        if (frame->body_case == STREAM_FRAME__BODY_GIVE_UP && branch->count == 1)
            branch_remove(branch);
        else
            branch_send(branch, frame);
        return;
    }
}

static void upstream_received(void *context, StreamFrame *frame)
{
    struct tree *tree = context;
    switch (frame->body_case) {
    case STREAM_FRAME__BODY_ACK:
    case STREAM_FRAME__BODY_GIVE_UP:
        node_send(tree, frame);
        break;
    case STREAM_FRAME__BODY_PACKET:
    case STREAM_FRAME__BODY_LEAVE:
        for (const GList *link = tree->branches.head; link; link = link->next)
            branch_send(link->data, frame);
        break;
    default:
        break;
    }
}

static void upstream_broken(void *context, const char *cause)
{
    g_autofree struct tree *tree = context;
    while (!g_queue_is_empty(&tree->branches))
        branch_free(g_queue_peek_head(&tree->branches));
    hop_close(tree->upstream);
    message_free(tree->attach);
}

void tree_start(const struct tree_context *tree_context, struct hop *upstream, const Attach *attach)
{
    static const struct hop_handler handler = { upstream_received, branches_pause_review,
                                                upstream_broken };
    struct tree *tree = g_new(struct tree, 1);
    *tree = (struct tree){ tree_context, message_copy(attach), upstream };
    hop_handler_set(upstream, &handler, tree);
    hop_pause(upstream, false);

    uint32_t count = (uint32_t)attach->n_nodes;
    uint32_t own = 0;
    while (own < count && g_strcmp0(attach->nodes[own], tree_context->node) != 0)
        own++;
    branches_split(tree, attach->first_node, own);
    if (own < count) {
        branch_add(tree, attach->first_node + own, 1, true);
        branches_split(tree, attach->first_node + own + 1, count - own - 1);
    }
}
