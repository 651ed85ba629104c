//! Between linear light and sRGB. The polynomials are within 0.05 of a step of the standard's curves.

use rollcage_kernels::{Int, Lanes, Real, Vec3, kernel};

#[kernel]
fn quartic<L: Lanes>(x: Real<L>, [a, b, c, d, e]: [f64; 5]) -> Real<L> {
    x.mul_add(e, d).mul_add(x, c).mul_add(x, b).mul_add(x, a)
}

/// The linear value of an sRGB one from 0 to 1.
#[kernel]
pub(super) fn decode<L: Lanes>(srgb: Real<L>) -> Real<L> {
    let curve = [0.031_783_028, 0.526_348_96, 0.647_924_67, -0.285_537_95, 0.078_679_69];
    srgb.le(0.04045).select(srgb * (1.0 / 12.92), quartic(srgb, curve).mul_add(srgb, 0.000_954_844_6))
}

/// The nearest byte of sRGB.
#[kernel]
fn encode<L: Lanes>(linear: Real<L>) -> Int<L> {
    let linear = linear.gt(0.0).select(linear.min(1.0), 0.0);
    let curve = [-0.065_081_31, 0.199_953_62, 1.112_089_6, -0.323_431_68, 0.076_492_5];
    let srgb = linear.le(0.003_130_8).select(linear * 12.92, quartic(linear.sqrt().sqrt(), curve));
    srgb.mul_add(255.0, 0.5).to_int()
}

/// An opaque pixel of a [`Film`](crate::Film).
#[kernel]
pub(super) fn pixel<L: Lanes>(color: Vec3<L>) -> Int<L> {
    encode(color.x) | (encode(color.y) << 8) | (encode(color.z) << 16) | (-1 << 24)
}

/// The linear colour and the opacity of a texel.
#[kernel]
pub(super) fn texel<L: Lanes>(word: Int<L>) -> (Vec3<L>, Real<L>) {
    let color = Vec3::from_fn(|byte| decode(((word >> (8 * byte as u32)) & 255).to_real() * (1.0 / 255.0)));
    (color, (word >> 24).to_real() * (1.0 / 255.0))
}

/// Three numbers of ten bits each.
#[kernel]
pub(super) fn ten_bits<L: Lanes>(word: Int<L>) -> Vec3<L> {
    Vec3::from_fn(|place| ((word >> (10 * place as u32)) & 1023).to_real())
}
