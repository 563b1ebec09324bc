#include "controller/events.h"

#include "controller/agents/agents.h"
#include "controller/calls/call.h"
#include "controller/effects.h"
#include "controller/restore.h"
#include "controller/rpc/waits.h"

static void core_dropping(struct controller *controller)
{
    calls_suspend(controller);
    agents_disconnect(controller->agents);
}

static void reconfigured(struct controller *controller)
{
    agents_reconfigure(controller->agents);
    waits_nodes_wake(controller);
}

static void store_lost(struct controller *controller)
{
    agents_disconnect(controller->agents);
    waits_nodes_wake(controller);
}

static bool nodes_probe(struct controller *controller, unsigned within_ms)
{
    return agents_probe(controller->agents, within_ms);
}

const struct controller_events controller_events = {
    .core_restore = core_restore,
    .core_dropping = core_dropping,
    .core_rebuilt = calls_resume,
    .commit_stalled = calls_doubt,
    .round_ending = effects_carry_out,
    .reconfigured = reconfigured,
    .store_lost = store_lost,
    .node_registered = waits_nodes_wake,
    .nodes_probe = nodes_probe,
};
