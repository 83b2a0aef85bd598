/* The rules by which every job is timed, on either side. */
#ifndef EIGENPORT_TOOLS_CLOCK_H
#define EIGENPORT_TOOLS_CLOCK_H

#include "peers/peer.h"

/* Times the set-up and then the work, and leaves the side prepared, with the result of one call.
 * `restore`, unless null, puts back the operands that the work overwrites. */
job_times time_job(const peer *side, const job *task, void (*restore)(void));

#endif
