/* A policy that Rollcage exported. It is C99, allocates nothing, and needs only the standard library. */
#ifndef RCNAME_H
#define RCNAME_H

#ifdef __cplusplus
extern "C" {
#endif

/* Call rcname_step this many times a second. */
#define RCNAME_RATE_HZ @RATE@
#define RCNAME_ACTIONS @ACTIONS@
#define RCNAME_COMMANDS @COUNT@
#define RCNAME_JOINTS @JOINTS@

/* Raw sensor values. z is up, x is forward, and a quaternion is w, x, y, z. */
typedef struct {
@INPUTS@} rcname_inputs;

typedef struct {
    /* What to send to the robot:
@COMMANDS@     */
    float commands[RCNAME_COMMANDS];
    /* The network's outputs that they follow from, each from -1 to 1. */
    float action[RCNAME_ACTIONS];
} rcname_outputs;

/* One robot's memory. */
typedef struct {
    float state[@STATE@];
    float work[@WORK@];
} rcname;

/* The order of the joints in the inputs, and that of the commands. Each list ends with a null pointer. */
extern const char *const rcname_joint_names[];
extern const char *const rcname_command_names[];
/* For each command: its value at rest, and the gains that its servo had in training, or zero. */
extern const float rcname_rest[];
extern const float rcname_kp[];
extern const float rcname_kd[];

/* Forgets the past. Call it before the first step. */
void rcname_reset(rcname *policy);

/* Takes one control step, and returns 0. If a number is not finite it returns 1, and changes neither the outputs
 * nor the state. */
int rcname_step(rcname *policy, const rcname_inputs *in, rcname_outputs *out);

#ifdef __cplusplus
}
#endif
#endif
