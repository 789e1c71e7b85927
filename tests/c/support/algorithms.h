/* Each algorithm, as the vectors, the hosted library and the core name it. */

#ifndef ALGORITHMS_H
#define ALGORITHMS_H

#include <rillgate.h>

typedef struct {
    const char *name;
    rillgate_algorithm hosted;
    const rillgate_core_algorithm *plain, *keyed;
} Algorithm;

extern const Algorithm ALGORITHMS[8];

/* The `cells` of RILLGATE_CORE_LIMITER_SIZE, by the rule in the header. */
size_t cells_of(const Algorithm *algorithm, const rillgate_core_limiter_options *options);

#endif
