/* A policy that Rollcage exported. policy.h describes it. */
#include "policy.h"

#include <float.h>
#include <math.h>
#include <string.h>

#if defined(__FINITE_MATH_ONLY__) && __FINITE_MATH_ONLY__
#error "-ffast-math would remove the checks for NaN; add -fno-finite-math-only for this file"
#endif

@TABLES@
@ARRAYS@
@HELPERS@void rcname_reset(rcname *policy) {
    memset(policy->state, 0, sizeof policy->state);
}

int rcname_step(rcname *policy, const rcname_inputs *in, rcname_outputs *out) {
    float *const w = policy->work;
    (void)in;
@BODY@    return 0;
}
