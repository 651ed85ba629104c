// As host C++, the few things that CUDA supplies are made here, and `run` does the threads in turn.
#ifdef RC_HOST
#include <math.h>
#include <string.h>
#define RC_FUNCTION static inline
#define RC_KERNEL static
static thread_local int rc_thread;
#define RC_THREAD rc_thread
RC_FUNCTION int __float_as_int(float a) { int bits; memcpy(&bits, &a, 4); return bits; }
RC_FUNCTION float __int_as_float(int bits) { float a; memcpy(&a, &bits, 4); return a; }
RC_FUNCTION int atomicAdd(int* word, int more) { int old = *word; *word += more; return old; }
#else
#define RC_FUNCTION static __device__ __forceinline__
#define RC_KERNEL extern "C" __global__
#define RC_THREAD int(blockIdx.x * blockDim.x + threadIdx.x)
#endif

struct Shape { int launch[4], rows[8], worlds[8]; };
struct Reals { float x, y; };
struct Ints { int x, y; };

RC_FUNCTION float rc_fma(float a, float b, float c) { return fmaf(a, b, c); }
RC_FUNCTION float rc_abs(float a) { return fabsf(a); }
RC_FUNCTION float rc_sqrt(float a) { return sqrtf(a); }
RC_FUNCTION float rc_floor(float a) { return floorf(a); }
RC_FUNCTION float rc_round(float a) { return rintf(a); }
RC_FUNCTION float rc_min(float a, float b) { return a < b ? a : b; }
RC_FUNCTION float rc_max(float a, float b) { return a > b ? a : b; }
RC_FUNCTION int rc_truncate(float a) { return int(a); }
RC_FUNCTION float rc_to_real(int a) { return float(a); }
RC_FUNCTION int rc_to_bits(float a) { return __float_as_int(a); }
RC_FUNCTION float rc_from_bits(int a) { return __int_as_float(a); }
RC_FUNCTION int rc_add(int a, int b) { return int(unsigned(a) + unsigned(b)); }
RC_FUNCTION int rc_sub(int a, int b) { return int(unsigned(a) - unsigned(b)); }
RC_FUNCTION int rc_mul(int a, int b) { return int(unsigned(a) * unsigned(b)); }
RC_FUNCTION int rc_int_min(int a, int b) { return a < b ? a : b; }
RC_FUNCTION int rc_int_max(int a, int b) { return a > b ? a : b; }
RC_FUNCTION int rc_shift_left(int a, unsigned bits) { return int(unsigned(a) << bits); }
RC_FUNCTION int rc_shift_right(int a, unsigned bits) { return int(unsigned(a) >> bits); }
RC_FUNCTION int rc_clamp(int index, int last) { return rc_int_min(rc_int_max(index, 0), last); }
RC_FUNCTION int rc_offset(int world, int rows) { return (world >> 4) * rows * 16 + (world & 15); }
