/* Lists the record of who changed what. To record a change, call audit_record(). */
#pragma once

#include "controller/calls/call.h"
#include "core/audit.h"

void transaction_query_serve(struct call *call);
