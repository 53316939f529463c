/* rookery.h: Erlang's process model as a C library. This is the one header to include. */
#ifndef ROOKERY_H
#define ROOKERY_H

#include "rookery/base.h"
#include "rookery/binary.h"
#include "rookery/encoding.h"
#include "rookery/foreign.h"
#include "rookery/group.h"
#include "rookery/heap.h"
#include "rookery/inline.h"
#include "rookery/inspect.h"
#include "rookery/link.h"
#include "rookery/log.h"
#include "rookery/meter.h"
#include "rookery/pattern.h"
#include "rookery/pe.h"
#include "rookery/port.h"
#include "rookery/process.h"
#include "rookery/resource.h"
#include "rookery/runtime.h"
#include "rookery/server.h"
#include "rookery/skeleton.h"
#include "rookery/socket.h"
#include "rookery/supervisor.h"
#include "rookery/system.h"
#include "rookery/telemetry.h"
#include "rookery/term.h"
#include "rookery/text.h"
#include "rookery/time.h"
#include "rookery/timer.h"
#include "rookery/tls.h"

#endif
