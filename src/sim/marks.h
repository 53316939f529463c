/* marks.h: the part of marks.c that is not public. */
#ifndef RK_SIM_MARKS_H
#define RK_SIM_MARKS_H

void rk__marks_stop(void);

#endif
