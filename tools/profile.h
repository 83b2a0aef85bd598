/* A context's profile, kept past later calls, as
 * {"stage_seconds": {...}, "stages": [...], "operators": [...]}. */
#ifndef EIGENPORT_TOOLS_PROFILE_H
#define EIGENPORT_TOOLS_PROFILE_H

#include "cli.h"

#include <jansson.h>

json_t *capture_profile(const egp_context *ctx);
void print_profile(FILE *stream, json_t *profile);
/* Prints the context's profile on standard error. */
void report_profile(const egp_context *ctx);
/* With --profile, prints the time since `start` as that of reading the files. */
void report_reading(const run_options *run, double start);
/* Since the profile was reset. */
bool replacement_ran(const egp_context *ctx);

#endif
