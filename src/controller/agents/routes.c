#include "controller/agents/routes.h"

#include <inttypes.h>

#include "base/fault.h"
#include "controller/calls/callers.h"

static const Step *step_authorise(struct controller *controller, const RouteQuery *query,
                                  GError **error)
{
    const Attach *attach = query->attach;
    if (!attach || !query->caller) {
        fault_set(error, FAULT__CODE__BAD_MESSAGE, "the agent named no step or no caller");
        return NULL;
    }
    JobRef ref = JOB_REF__INIT;
    ref.id = attach->job_id;
    ref.has_step = true;
    ref.step = attach->step;
    struct cluster *cluster = rounds_core(controller);
    struct actor actor = { query->caller, caller_is_admin(controller, query->caller) };
    cluster_actor_rank(cluster, &actor);
    struct step_view view;
    if (!cluster_job_id_check(cluster, &actor, ref.id, FAULT__CODE__ACCESS_DENIED, error) ||
        !cluster_step_find(cluster, &ref, &view, error))
        return NULL;

    uint32_t uid = query->caller->uid;
    bool is_overseer = attach->observer && caller_is_admin(controller, query->caller);
    /* A step's own srun goes on after its user is renamed. */
    struct user_id asker = { uid, attach->observer ? caller_recent_name(controller, query->caller)
                                                   : NULL };
    if (uid != view.owner.uid && !is_overseer)
        fault_set(error, FAULT__CODE__ACCESS_DENIED, "job %" PRIu64 " belongs to uid %u, not %u",
                  ref.id, view.owner.uid, uid);
    else if (!user_id_equal(asker, view.owner) && !is_overseer)
        fault_set(error, FAULT__CODE__ACCESS_DENIED,
                  "job %" PRIu64 " belongs to %s, who had your uid", ref.id, view.owner.name);
    else if (view.step->attempt != attach->attempt)
        fault_set(error, FAULT__CODE__INVALID_STEP, "job %" PRIu64 " has been requeued", ref.id);
    else
        return view.step;
    return NULL;
}

void route_answer(struct controller *controller, struct channel *asker, const RouteQuery *query)
{
    g_autoptr(GError) error = NULL;
    const Step *step = step_authorise(controller, query, &error);
    Fault refusal;
    Route route = ROUTE__INIT;
    route.ticket = query->ticket;
    if (step) {
        route.nodes = step->nodes;
        route.width = rounds_config(controller)->tree_width;
    } else {
        refusal = fault_from(error);
        route.refusal = &refusal;
    }
    channel_send(asker, TO_AGENT_OF(ROUTE, .route = &route));
}

/* An address that a link shows needs no name service, but a loopback one is no use elsewhere. */
static const char *host_choose(const struct node_config *node, const struct endpoint *found)
{
    static const char mapped[] = "::ffff:";
    if (*found->announced)
        return found->announced;
    const char *seen = found->seen + (g_str_has_prefix(found->seen, mapped) ? strlen(mapped) : 0);
    bool is_loopback = g_str_has_prefix(seen, "127.") || strcmp(seen, "::1") == 0;
    return is_loopback || strcmp(node->address, node->name) != 0 ? node->address : seen;
}

void location_answer(struct controller *controller, struct channel *asker, const char *node,
                     const struct endpoint *found)
{
    const struct config *config = rounds_config(controller);
    int index = config_node_find(config, node);
    Location location = LOCATION__INIT;
    location.node = (char *)node;
    if (found && index >= 0) {
        location.host = (char *)host_choose(config_node(config, index), found);
        location.port = found->port ?: config->node_settings->port;
    }
    channel_send(asker, TO_AGENT_OF(LOCATION, .location = &location));
}
