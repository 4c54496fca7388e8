/* What the driver's compiler says of a pipeline. */
#pragma once

#include "compute.h"

/* Prints the statistics, and `wanted`, unless it is empty, as the metric. */
void report_statistics(const Pipeline *pipeline, const char *wanted);
