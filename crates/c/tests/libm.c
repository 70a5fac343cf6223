/* A host that links the static library keeps its own libm, which sets errno where Rust's doesn't. */
#include <errno.h>
#include <math.h>
#include <stdio.h>

#include "windrow.h"

int main(void) {
    volatile double minus_one = -1;
    errno = 0;
    const int of_sqrt = isnan(sqrt(minus_one)) && errno == EDOM;
    errno = 0;
    const int of_fmod = isnan(fmod(minus_one, minus_one + 1)) && errno == EDOM;
    if (!of_sqrt || !of_fmod) {
        fprintf(stderr, "windrow %s has replaced the host's libm\n", windrow_version());
        return 1;
    }
    return 0;
}
