/* job_submit.lua, which drover-lua runs for one request at a time while a thread waits for it. */
#pragma once

#include "controller/calls/call.h"
#include "proto/ruling.pb-c.h"

bool submit_script_start(struct controller *controller, const char *run_dir, GError **error);

/*
 * For a submission or an update of jobs. Returns true if the site has no script, or once the call
 * has the script's results: one for a submission, and one for each job that an update names.
 * Otherwise it runs `again` when they are in, or fails the call.
 */
bool call_lua_results_fetch(struct call *call, call_step *again);

/* Gives the call's actor the fields that the script set, or fails with the script's refusal. */
bool lua_result_apply(struct call *call, const LuaResult *lua_result, GError **error);
