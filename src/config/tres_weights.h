/* Weights of resources, as in "CPU=2.0,Mem=0.25G,GRES/gpu=8", and the billing that they give. */
#pragma once

#include "model/tres.h"

struct weight {
    char *resource; /* In lower case. */
    double value;   /* For "mem": of one MiB. */
};

GArray *weights_parse(const char *text, GError **error); /* Caller frees. */

/* By a partition's TRESBillingWeights and the PriorityFlags. With no weights it is the CPUs. */
double billing_of(const Tres *tres, const char *weights, uint32_t priority_flags);
