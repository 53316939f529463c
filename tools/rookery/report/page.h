/* page.h: writes the report: the files of page/, with a timeline's data in them. */
#ifndef TOOL_REPORT_PAGE_H
#define TOOL_REPORT_PAGE_H

#include "report/timeline.h"

void write_page(const run_timeline *timeline, output *out);

#endif
