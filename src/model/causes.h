/* Words that the controller puts in a Job.cause, and that commands look for there. */
#pragma once

/* Suffix of the cause when the job would exceed a limit even with no other job running. */
#define CAUSE_EVEN_ALONE ", which the job cannot meet even alone"
