/* The node's processors, and how the scheduler's CPU numbers map onto the kernel's. */
#pragma once

#include "base/bitmap.h"
#include "process/kernel.h"
#include "proto/host.pb-c.h"
#include "proto/job.pb-c.h"

/*
 * Runs drover-probe, whose path is `program`, and waits for it. The result has its hardware and at
 * least one CPU. The caller calls message_free().
 */
Topology *topology_probe(const char *program, uint32_t seconds, GError **error);

/* A node whose CPUs are configured as its cores gives a job every thread of each. */
size_t topology_threads_per_id(const Topology *topology, const Hardware *size);

/*
 * The kernel's CPUs for an allocation of a node that is scheduled as `size`. Numbers beyond the
 * real CPUs wrap onto them. NULL if the allocation names none. Caller frees.
 */
struct bitmap *topology_alloc_cpus(const Topology *topology, const Hardware *size,
                                   const NodeAlloc *alloc);

/*
 * Between the kernel's CPUs and a list of cores as in Device.cores. Each gives NULL for what means
 * all of them. Caller frees.
 */
struct bitmap *topology_cores_cpus(const Topology *topology, const Hardware *size,
                                   const char *cores);
char *topology_cpus_cores(const Topology *topology, const Hardware *size,
                          const struct bitmap *cpus);

/* The scheduler's numbers for the CPUs of which some thread is not allowed. Caller frees. */
struct bitmap *topology_lost_ids(const Topology *topology, const Hardware *size,
                                 const struct bitmap *allowed);
