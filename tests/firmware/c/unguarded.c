/* The control: hooks that keep nothing out. With them the races must go wrong. */

#include <rillgate.h>

uint32_t rillgate_enter_critical(void) { return 0; }

void rillgate_leave_critical(uint32_t saved) { (void)saved; }
