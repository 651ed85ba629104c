//! CUDA C's syntax.

use super::{Binding, Dialect};
use crate::gpu::SURVIVORS;
use crate::layout::Kind;

pub(crate) struct CudaC;

impl Dialect for CudaC {
    fn header(&self, bindings: &[Binding]) -> String {
        let arguments: String =
            bindings.iter().map(|binding| format!(", memory[{}]", binding.slot)).collect();
        format!(
            "{prelude}#ifdef RC_HOST\n{declaration};\n\
             extern \"C\" void run(const Shape* shape, int** memory, int threads) {{\n  \
             for (rc_thread = threads - 1; rc_thread >= 0; rc_thread--) stage(*shape{arguments});\n}}\n#endif\n",
            prelude = include_str!("prelude.cuh"),
            declaration = declaration(bindings),
        )
    }

    fn entry(&self, bindings: &[Binding]) -> String {
        format!("{} {{\n  const int thread = RC_THREAD;", declaration(bindings))
    }

    fn signature(&self, name: &str, kind: Kind, parameters: usize, returns_pair: bool) -> String {
        let parameters: Vec<String> =
            (0..parameters).map(|number| format!("{} p{number}", self.type_name(kind, false))).collect();
        format!("RC_FUNCTION {} {name}({}) {{", self.type_name(kind, returns_pair), parameters.join(", "))
    }

    fn type_name(&self, kind: Kind, pair: bool) -> &'static str {
        match (kind, pair) {
            (Kind::Real, false) => "float",
            (Kind::Real, true) => "Reals",
            (Kind::Int, false) => "int",
            (Kind::Int, true) => "Ints",
            (Kind::Mask, _) => "bool",
        }
    }

    fn constant(&self, type_name: &str, name: &str, value: &str) -> String {
        format!("const {type_name} {name} = {value};")
    }

    fn variables(&self, type_name: &str, name: &str, len: usize) -> String {
        format!("{type_name} {name}[{len}];")
    }

    fn counter(&self, name: &str, first: &str) -> String {
        format!("int {name} = {first}")
    }

    fn select(&self, condition: &str, yes: &str, no: &str) -> String {
        format!("{condition} ? {yes} : {no}")
    }

    fn pair(&self, kind: Kind, values: &str) -> String {
        format!("{}{{{values}}}", self.type_name(kind, true))
    }

    fn int(&self, value: i32) -> String {
        format!("int({value})")
    }

    fn shape(&self, member: &str, index: usize) -> String {
        format!("shape.{member}[{index}]")
    }

    fn survivor(&self, index: &str, value: Option<&str>) -> String {
        match value {
            Some(value) => format!("survivors[{index}] = {value}"),
            None => format!("survivors[{index}]"),
        }
    }
}

/// A buffer that is written is bound only once, so nothing changes what the others point to. Saying as much of the
/// written ones too makes NVRTC up to four times slower, and the code no better.
fn declaration(bindings: &[Binding]) -> String {
    let parameter = |binding: &Binding| match (binding.slot, binding.written) {
        (SURVIVORS, _) => ", int* survivors".to_owned(),
        (slot, true) => format!(", int* b{slot}"),
        (slot, false) => format!(", const int* __restrict__ b{slot}"),
    };
    format!("RC_KERNEL void stage(const Shape shape{})", bindings.iter().map(parameter).collect::<String>())
}
