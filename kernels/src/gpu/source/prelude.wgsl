struct Shape { launch: array<vec4<i32>, 1>, rows: array<vec4<i32>, 2>, worlds: array<vec4<i32>, 2> }

fn rc_fma(a: f32, b: f32, c: f32) -> f32 { return fma(a, b, c); }
fn rc_abs(a: f32) -> f32 { return abs(a); }
fn rc_sqrt(a: f32) -> f32 { return sqrt(a); }
fn rc_floor(a: f32) -> f32 { return floor(a); }
fn rc_round(a: f32) -> f32 { return round(a); }
fn rc_min(a: f32, b: f32) -> f32 { return select(b, a, a < b); }
fn rc_max(a: f32, b: f32) -> f32 { return select(b, a, a > b); }
fn rc_truncate(a: f32) -> i32 { return i32(a); }
fn rc_to_real(a: i32) -> f32 { return f32(a); }
fn rc_to_bits(a: f32) -> i32 { return bitcast<i32>(a); }
fn rc_from_bits(a: i32) -> f32 { return bitcast<f32>(a); }
fn rc_add(a: i32, b: i32) -> i32 { return a + b; }
fn rc_sub(a: i32, b: i32) -> i32 { return a - b; }
fn rc_mul(a: i32, b: i32) -> i32 { return a * b; }
fn rc_int_min(a: i32, b: i32) -> i32 { return min(a, b); }
fn rc_int_max(a: i32, b: i32) -> i32 { return max(a, b); }
fn rc_shift_left(a: i32, bits: u32) -> i32 { return bitcast<i32>(bitcast<u32>(a) << bits); }
fn rc_shift_right(a: i32, bits: u32) -> i32 { return bitcast<i32>(bitcast<u32>(a) >> bits); }
fn rc_clamp(index: i32, last: i32) -> i32 { return min(max(index, 0), last); }
fn rc_offset(world: i32, rows: i32) -> i32 { return (world >> 4u) * rows * 16 + (world & 15); }
