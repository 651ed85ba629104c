/* What the trainer sensed and did at each step, for self_check.c. */
#define TOLERANCE @TOLERANCE@
/* The steps that may differ, where two tokens are nearly as likely. */
#define TIES @TIES@
/* Where the last action is in the state. */
#define ACTION_START @START@

static const struct {
    /* Whether an episode begins. */
    int first;
    rcname_inputs in;
    rcname_outputs out;
} records[] = {
@RECORDS@};
