/*
 * Tells subscribers of each job and node that is stored, once it is.
 *
 * All of them read one backlog, which is bounded, so a slow one costs no more than a place in it.
 * With no subscribers there is no backlog, and nothing is copied.
 */
#pragma once

#include "controller/calls/call.h"

void subscribe_serve(struct call *call);

void feed_job_add(struct controller *controller, const Job *job);
void feed_node_add(struct controller *controller, const NodeRecord *record);
