/* Stores and lists the record of who changed what. To record a change, call audit_record(). */
#pragma once

#include "controller/calls/call.h"
#include "core/audit.h"

void transactions_save(struct controller *controller); /* This round's, in its batch. */
void transaction_query_serve(struct call *call);
