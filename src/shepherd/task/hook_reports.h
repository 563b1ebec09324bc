/* What a job's hooks on this node have printed or failed with, kept for the job's Ending. */
#pragma once

#include "proto/agent.pb-c.h"

void hook_report_keep(HookReport *report); /* Takes it. Only a few of each hook are kept. */
void hook_reports_attach(Ending *ending);
