//! WGSL's syntax.

use super::{Binding, Dialect};
use crate::gpu::{GROUP, SURVIVORS};
use crate::layout::Kind;

pub(crate) struct Wgsl;

impl Wgsl {
    /// The binding of the launch's `Shape`.
    pub(crate) const SHAPE: usize = SURVIVORS + 1;
}

impl Dialect for Wgsl {
    fn header(&self, bindings: &[Binding]) -> String {
        let mut text = include_str!("prelude.wgsl").to_owned();
        text += &format!("@group(0) @binding({}) var<uniform> shape: Shape;\n", Self::SHAPE);
        for Binding { slot, written } in bindings {
            let variable = match (*slot, written) {
                (SURVIVORS, _) => "read_write> survivors: array<atomic<i32>>".to_owned(),
                (_, true) => format!("read_write> b{slot}: array<i32>"),
                (_, false) => format!("read> b{slot}: array<i32>"),
            };
            text += &format!("@group(0) @binding({slot}) var<storage, {variable};\n");
        }
        text
    }

    /// A launch has a second dimension because one holds too few workgroups.
    fn entry(&self, _: &[Binding]) -> String {
        format!(
            "@compute @workgroup_size({GROUP})\n\
             fn stage(@builtin(global_invocation_id) id: vec3<u32>, @builtin(num_workgroups) groups: vec3<u32>) {{\n  \
             let thread = i32(min(id.y * groups.x * {GROUP}u + id.x, 0x7fffffffu));"
        )
    }

    fn signature(&self, name: &str, kind: Kind, parameters: usize, returns_pair: bool) -> String {
        let parameters: Vec<String> =
            (0..parameters).map(|number| format!("p{number}: {}", self.type_name(kind, false))).collect();
        format!("fn {name}({}) -> {} {{", parameters.join(", "), self.type_name(kind, returns_pair))
    }

    fn type_name(&self, kind: Kind, pair: bool) -> &'static str {
        match (kind, pair) {
            (Kind::Real, false) => "f32",
            (Kind::Real, true) => "vec2f",
            (Kind::Int, false) => "i32",
            (Kind::Int, true) => "vec2i",
            (Kind::Mask, _) => "bool",
        }
    }

    fn constant(&self, type_name: &str, name: &str, value: &str) -> String {
        format!("let {name}: {type_name} = {value};")
    }

    fn variables(&self, type_name: &str, name: &str, len: usize) -> String {
        format!("var {name}: array<{type_name}, {len}>;")
    }

    fn counter(&self, name: &str, first: &str) -> String {
        format!("var {name}: i32 = {first}")
    }

    fn select(&self, condition: &str, yes: &str, no: &str) -> String {
        format!("select({no}, {yes}, {condition})")
    }

    fn pair(&self, kind: Kind, values: &str) -> String {
        format!("{}({values})", self.type_name(kind, true))
    }

    fn int(&self, value: i32) -> String {
        format!("i32({value})")
    }

    /// The members are arrays of vectors because a uniform array has a stride of 16 bytes.
    fn shape(&self, member: &str, index: usize) -> String {
        format!("shape.{member}[{}][{}]", index / 4, index % 4)
    }

    fn survivor(&self, index: &str, value: Option<&str>) -> String {
        match value {
            Some(value) => format!("atomicStore(&survivors[{index}], {value})"),
            None => format!("atomicLoad(&survivors[{index}])"),
        }
    }
}
