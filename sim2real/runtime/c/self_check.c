/* Replays the steps that the trainer recorded, and fails unless this build of policy.c does the same. */
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "policy.h"
#include "test_vectors.h"

static rcname policy;

int main(void) {
    const int steps = (int)(sizeof records / sizeof records[0]);
    float scales[RCNAME_COMMANDS], largest = 0.0f;
    int wrong = 0;
    for (int i = 0; i < RCNAME_COMMANDS; i++) {
        scales[i] = 1.0f;
        for (int step = 0; step < steps; step++) scales[i] = fmaxf(scales[i], fabsf(records[step].out.commands[i]));
    }

    for (int step = 0; step < steps; step++) {
        const rcname_outputs *expected = &records[step].out;
        rcname_outputs found = *expected;
        int differs;
        if (records[step].first) rcname_reset(&policy);
        differs = rcname_step(&policy, &records[step].in, &found);
        for (int i = 0; i < RCNAME_ACTIONS; i++) {
            largest = fmaxf(largest, fabsf(found.action[i] - expected->action[i]));
            differs |= !(fabsf(found.action[i] - expected->action[i]) <= TOLERANCE);
        }
        for (int i = 0; i < RCNAME_COMMANDS; i++) {
            differs |= !(fabsf(found.commands[i] - expected->commands[i]) <= TOLERANCE * scales[i]);
        }
        wrong += differs;
        /* The recorded sensors followed from the trainer's action. With its own, the policy would drift from them. */
        memcpy(policy.state + ACTION_START, expected->action, sizeof expected->action);
    }
    printf("%s: %d of %d steps differ; the largest difference in an action is %.2e\n",
           wrong > TIES ? "FAILED" : "passed", wrong, steps, (double)largest);
    return wrong > TIES;
}
