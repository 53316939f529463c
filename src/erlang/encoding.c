/* encoding.c: the public face of the external term format: the version byte, and compression. */
#include "rookery/encoding.h"
