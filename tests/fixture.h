/* The runner's side of the shared contexts. */
#ifndef EIGENPORT_TESTS_FIXTURE_H
#define EIGENPORT_TESTS_FIXTURE_H

#include "harness.h"

/* After a failure, `tested` holds the message. */
egp_status open_contexts(void);
void close_contexts(void);
/* Frees what the last case took, and undoes what it did to the tested context. */
void clean_up_case(void);

#endif
