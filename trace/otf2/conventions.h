/*
 * How mpitrace expresses in OTF2 what has no record of its own. docs/otf2.md describes each version
 * of these conventions. Stored traces hold the names here, so none may change.
 */
#ifndef MPITRACE_OTF2_CONVENTIONS_H
#define MPITRACE_OTF2_CONVENTIONS_H

#include "trace/rules/properties.h"

/* The version that the merger writes. An archive without the property has the first. */
enum { CONVENTIONS_VERSION = 2 };
#define ANCHOR_PROPERTY_CONVENTIONS "MPITRACE::CONVENTIONS"

/* The region around all of a thread's events. It has the user's paradigm and an artificial role. */
#define RUN_REGION_NAME "(run)"

/* A sample sets this parameter to the empty string, and has its calling context in ATTRIBUTE_SITE.
 */
#define SAMPLE_PARAMETER_NAME PROPERTY_PREFIX "sample"

/* Its value counts executions of ATTRIBUTE_REGION that have no Enter and Leave of their own. */
#define TOTALLED_PARAMETER_NAME PROPERTY_PREFIX "totalled"

#endif
